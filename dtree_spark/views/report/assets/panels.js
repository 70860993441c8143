// The controls around the picture: a node's details, folding, search and the typed row.
const amount = (number) =>
  number.toLocaleString("en", number < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });
// At least two digits of the share, or of the rest if that is less.
function percent(share) {
  const rarer = 100 * Math.min(share, 1 - share);
  return `${(100 * share).toFixed(rarer > 1e-7 ? Math.max(1, 1 - Math.floor(Math.log10(rarer))) : 1)}%`;
}
const say = (text) => { byId("status").textContent = text; };

function distribution(node, label) {
  const counts = classWeights(node, label, tree.count ?? tree.value);
  const rows = counts.map(([place, count]) => element("tr", {},
    element("th", {}, label.classes[place]),
    element("td", { className: "bar" }, coloured(tree.class_colours[place], count / tree.size[node])),
    element("td", {}, amount(count)),
    element("td", {}, percent(count / tree.size[node]))));
  const caption = tree.labels.length > 1 ? [element("caption", {}, label.name)] : [];
  return element("table", { className: "bars" }, ...caption, ...rows);
}

function select(node) {
  byId(`node-${state.selected}`)?.classList.remove("selected");
  byId(`node-${node}`)?.classList.add("selected");
  state.selected = node;
  const facts = [
    `${amount(tree.rows[node])} ${tree.rows[node] === 1 ? "row" : "rows"}`,
    `${percent(tree.size[node] / tree.size[0])} of the training ${tree.is_weighted ? "weight" : "rows"}`,
    ...(tree.impurity ? [`${tree.is_classifier ? "impurity" : "variance"} ${tree.impurity[node]}`] : []),
    ...(isLeaf(node) ? [] : [`gain ${tree.gain[node]}`]),
  ];
  byId("details").replaceChildren(
    element("h2", {}, `${isLeaf(node) ? "Leaf" : "Node"} ${node}: ${tree.answer[node]}`),
    element("p", { className: "note" }, facts.join(", ")),
    ...(tree.is_classifier ? tree.labels.map((label) => distribution(node, label)) : []),
    element("ol", {}, ...wayTo(node).slice(1).map((step) => element("li", {}, testInto(step)))));
}

byId("cards").onclick = ({ target }) => {
  const card = target.closest(".node");
  if (!card) return;
  const node = Number(card.dataset.node);
  select(node);
  if (!target.matches(".toggle")) return;
  if (!state.open.delete(node)) state.open.add(node);
  draw(node);
  byId(`node-${node}`).querySelector(".toggle").focus({ preventScroll: true });
  if (state.open.has(node)) [tree.first_child[node], node].forEach(bringIntoView);
};

function unfold(mostCards, mostLevels) {
  const isWhole = unfoldLevels(mostCards, mostLevels);
  draw();
  fit(undefined, 0.3);
  say(isWhole ? "" : `Showing ${amount(places.size)} of ${amount(parents.length)} nodes.`);
}
byId("unfold").onclick = () => unfold(MOST_CARDS);
byId("fold").onclick = () => unfold(0);

// Search finds a node by the condition that leads into it, or a leaf by its answer.
let searched, found = [], turn = 0;

function showMatch() {
  const node = found[turn % found.length];
  if (node !== undefined) reveal(node);
  draw();
  if (node === undefined) return say(byId("search").value.trim() && "No match.");
  select(node);
  fit([node]);
  say(`Match ${amount(turn % found.length + 1)} of ${amount(found.length)}.`);
}
byId("search").oninput = () => {
  searched ??= tree.answer.map((answer, node) =>
    `${node ? testInto(node) : ""}\n${isLeaf(node) ? answer : ""}`.toLowerCase());
  const wanted = byId("search").value.trim().toLowerCase();
  found = wanted ? range(0, searched.length).filter((node) => searched[node].includes(wanted)) : [];
  state.matches = new Set(found);
  turn = 0;
  showMatch();
};
byId("next").onclick = () => { turn++; showMatch(); };
byId("search").onkeydown = ({ key }) => { if (key === "Enter") byId("next").click(); };

const inputs = Object.entries(tree.fields).map(([feature, field]) => {
  const input = element(field.options ? "select" : "input", { id: `field-${feature}` });
  if (field.options) {
    for (const [code, text] of [["", ""], ...field.options, [UNSEEN, "(any other value)"]]) {
      input.append(new Option(text, code));
    }
  } else {
    Object.assign(input, { type: field.type, step: field.type === "datetime-local" ? 1 : "any" });
  }
  const name = field.zone && !field.options ? `${field.name} (${field.zone})` : field.name;
  byId("fields").append(element("label", {}, name, input));
  return [feature, input];
});

function answerText(ends) {
  if (tree.score) return `Adds ${tree.answer[ends[0][0]]} to the ${tree.score}`;
  if (!tree.is_classifier) return tree.answer[ends[0][0]];
  return tree.labels.map((label) => {
    const [best, share] = decide(ends, label);
    return `${label.classes[best]} (${percent(share)})`;
  }).join(", ");
}

function trace(event) {
  event.preventDefault();
  const typed = (input) => input.valueAsNumber ?? parseFloat(input.value);
  const { visited, ends } = route(Object.fromEntries(inputs.map(([f, input]) => [f, typed(input)])));
  const [last] = ends.reduce((best, end) => (end[1] > best[1] ? end : best));
  let remark = isLeaf(last) ? "" : `: no branch of ${featureName(last)} fits`;
  if (ends.length > 1) remark = `, blended from ${amount(ends.length)} nodes`;
  byId("answer").value = answerText(ends) + remark;
  state.path = new Set(visited);
  state.open.clear();
  visited.slice(1, MOST_CARDS / 10).forEach((node) => state.open.add(parents[node]));
  reveal(last);
  draw();
  select(last);
  fit(undefined, 0.55);
  bringIntoView(last);
  say("");
}
Object.assign(byId("row"), { oninput: trace, onsubmit: trace });
byId("row").onreset = () => {
  byId("answer").defaultValue = "";
  state.path.clear();
  unfold(24, 3);
};

unfold(24, 3);
select(0);
