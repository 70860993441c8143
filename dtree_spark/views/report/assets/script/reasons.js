// The list of a typed row's contributions.
const MOST_REASONS = 10;
const RAISES = "#d55e00", LOWERS = "#0072b2";
let explainedRow = null;

function explainedColumn() {
  const chosen = byId("explained").value, [label] = model.labels;
  return chosen ? Number(chosen) : decide(partFor(label, answersFor(explainedRow)));
}

function reasonItem(text, number, largest) {
  const bar = coloured(number > 0 ? RAISES : LOWERS, Math.abs(number) / largest / 2);
  bar.style.marginLeft = `${50 + 50 * Math.min(0, number) / largest}%`;
  return element("li", {},
    element("span", { title: text }, text),
    element("span", { className: "bar" }, bar),
    element("span", {}, `${number > 0 ? "+" : ""}${estimate(number)}`));
}

function showReasons() {
  byId("reasons").hidden = !explainedRow;
  if (!explainedRow) return;
  const column = explainedColumn(), { base, byFeature } = contributionsTo(column, explainedRow);
  const largest = greatest([0, ...Object.values(byFeature).map(Math.abs)]);
  const total = scoresFor(explainedRow)[column];
  const noise = Math.max(1e-12 * largest, 1e-15 * Math.abs(total));
  const ranked = Object.entries(byFeature)
    .filter(([, number]) => Math.abs(number) > noise)
    .sort(([, one], [, other]) => Math.abs(other) - Math.abs(one))
    .map(([feature, number]) => [typedText(feature, explainedRow[feature]), number]);
  if (ranked.length > MOST_REASONS) {
    const rest = ranked.splice(MOST_REASONS - 1);
    ranked.push([`${amount(rest.length)} other features`, sum(rest.map(([, number]) => number))]);
  }
  const longest = greatest(ranked.map(([, number]) => Math.abs(number)));
  byId("contributions").replaceChildren(...ranked.map(([text, number]) => reasonItem(text, number, longest)));
  const [whole, start] = [total, base].map((number) => estimate(number, ranked.length && largest));
  byId("balance").textContent = `The ${model.score_names[column]} is ${whole}: the base value` +
    (ranked.length ? ` of ${start}, plus these contributions.` : ", which no feature changes.");
}

// As in Python: the second of two classes, and among more the predicted one.
const classCount = model.labels[0].classes.length;
if (classCount > 2) byId("explained").append(new Option("the predicted class", ""));
model.score_names.forEach((name, column) => byId("explained").append(new Option(name, column)));
Object.assign(byId("explained"), {
  selectedIndex: Number(classCount === 2 && model.score_names.length > 1),
  hidden: model.score_names.length === 1,
  onchange: showReasons,
});
rowListeners.push((row) => {
  explainedRow = row;
  showReasons();
});
