// One class against the rest: the curves, and what follows from a threshold that the reader moves.
const ranking = embedded("ranking");
const chosenClass = () => ranking.classes[byId("target").value];
const DIAGONAL = [[0, 0], [1, 1]];

function readCost(input) {
  const cost = readNumber(input.value);
  if (!(cost >= 0 && cost < Infinity)) throw new RangeError("Type a cost from 0 up.");
  return cost;
}

// What flagging the rows at or above each threshold comes to, from the lowest threshold up.
function outcomes() {
  const { thresholds, positives, negatives, costs } = chosenClass();
  const actual = positives.at(-1), others = negatives.at(-1);
  const [perMiss, perAlarm] = ["miss-cost", "alarm-cost"].map((id) => checked(byId(id), readCost) ?? NaN);
  return thresholds.map((threshold, at) => {
    const hits = positives[at], alarms = negatives[at], misses = actual - hits, passes = others - alarms;
    const cost = hits * costs.hit + misses * perMiss + alarms * perAlarm + passes * costs.pass;
    return {
      threshold, hits, misses, alarms, passes,
      precision: hits / (hits + alarms), recall: hits / actual, falseRate: alarms / others,
      flagged: (hits + alarms) / (actual + others), cost: cost / (actual + others),
    };
  }).reverse();
}

function showThreshold() {
  const all = outcomes(), at = byId("threshold").valueAsNumber, now = all[at];
  const prior = all[0].precision; // the lowest threshold flags every row
  byId("threshold-text").value = byId("threshold").ariaValueText = now.threshold;
  for (const key of ["hits", "misses", "alarms", "passes"]) byId(key).textContent = amount(now[key]);
  for (const key of ["precision", "recall", "falseRate", "flagged"]) byId(key).textContent = percent(now[key]);
  byId("lift").textContent = estimate(now.precision / prior);
  byId("cost").textContent = estimate(now.cost);
  const curve = (x, y, start = []) => {
    const points = (list) => list.map((each) => [each[x], each[y]]).filter((point) => point.every(Number.isFinite));
    return { line: [...points(all), ...start], dots: points([now]) };
  };
  drawChart("roc", {
    across: "false positive rate", down: "recall", guide: DIAGONAL, ...curve("falseRate", "recall", [[0, 0]]),
  });
  drawChart("precision-recall", {
    across: "recall", down: "precision", guide: [[0, prior], [1, prior]], ...curve("recall", "precision"),
  });
  drawChart("cost-curve", {
    across: "threshold", down: "cost per row", right: roundedUp(all.at(-1).threshold),
    top: roundedUp(greatest(all.map((each) => each.cost || 0))), ...curve("threshold", "cost"),
  });
}

function showCalibration() {
  const { predicted, observed, weight } = chosenClass().calibration;
  const line = predicted.map((rate, at) => [rate, observed[at]]), heaviest = greatest(weight);
  const dots = line.map(([rate, seen], at) => [
    rate, seen, 2 + 5 * Math.sqrt(weight[at] / heaviest),
    `predicted ${percent(rate)}, observed ${percent(seen)}, of ${amount(weight[at])}`,
  ]);
  const top = roundedUp(greatest(line.flat()));
  drawChart("calibration", {
    across: "predicted rate", down: "observed rate", right: top, top, guide: [[0, 0], [top, top]], line, dots,
  });
}

function moveTo(at) {
  byId("threshold").value = at;
  showThreshold();
}

function showClass() {
  const { class: name, thresholds, costs, start } = chosenClass();
  for (const place of document.querySelectorAll("#thresholds .class")) place.textContent = name;
  byId("miss-cost").value = costs.miss;
  byId("alarm-cost").value = costs.alarm;
  byId("threshold").max = thresholds.length - 1;
  moveTo(thresholds.length - 1 - start);
  showCalibration();
}

ranking.classes.forEach(({ class: name }, place) => byId("target").append(new Option(name, place)));
Object.assign(byId("target"), { value: ranking.first, onchange: showClass });
for (const id of ["threshold", "miss-cost", "alarm-cost"]) byId(id).oninput = showThreshold;
byId("cheapest").onclick = () => {
  const costs = outcomes().map((each) => each.cost), cheapest = costs.lastIndexOf(least(costs));
  if (cheapest >= 0) moveTo(cheapest);
};
showClass();
