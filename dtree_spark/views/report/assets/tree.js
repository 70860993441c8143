// The tree's arrays, as views/explorer.py writes them, and what can be worked out from them.
const tree = JSON.parse(document.getElementById("tree").textContent);
const BLEND = -2;
const UNSEEN = -1;

const range = (start, count) => Array.from({ length: count }, (_, step) => start + step);
const children = (node) => range(tree.first_child[node], tree.child_count[node]);
const isLeaf = (node) => tree.feature[node] < 0;
const featureName = (node) => tree.fields[tree.feature[node]].name;

const parents = new Int32Array(tree.feature.length).fill(-1);
tree.first_child.forEach((first, node) => parents.fill(node, first, first + tree.child_count[node]));
const testInto = (node) => `${featureName(parents[node])} ${tree.outcome[node]}`;

function wayTo(node) {
  const way = [];
  for (; node >= 0; node = parents[node]) way.push(node);
  return way.reverse();
}

// The [position, weight] of each of a label's classes that the node holds.
function classWeights(node, label = tree.labels[0], amounts = tree.value) {
  const first = tree.first_value[node];
  return range(first, tree.first_value[node + 1] - first)
    .map((entry) => [tree.value_place[entry] - label.start, amounts[entry]])
    .filter(([place]) => place >= 0 && place < label.classes.length);
}

function classShares(node, label) {
  const weights = classWeights(node, label);
  const total = weights.reduce((sum, [, weight]) => sum + weight, 0);
  return weights.map(([place, weight]) => [place, weight / total]);
}

function probabilities(node, label) {
  if (!tree.probability) return classShares(node, label);
  return label.classes.map((_, place) => [place, tree.probability[node][label.start + place]]);
}

function branchFor(node, value) {
  if (Number.isNaN(value)) return tree.missing[node];
  if (tree.threshold[node] !== null) return Number(value > Number(tree.threshold[node]));
  const listed = range(tree.first_listed[node], tree.listed_count[node]);
  const place = listed.find((entry) => tree.listed[entry] === value);
  return place === undefined ? tree.otherwise[node] : tree.listed_branch[place];
}

// The nodes that a row visits, and the [node, fraction] where it ends. `row` is by feature.
function route(row) {
  const visits = [[0, 1]];
  const ends = [];
  for (const [node, fraction] of visits) {
    const branch = isLeaf(node) ? -1 : branchFor(node, row[tree.feature[node]]);
    if (branch >= 0) {
      visits.push([tree.first_child[node] + branch, fraction]);
    } else if (branch === BLEND) {
      for (const child of children(node)) {
        visits.push([child, fraction * (tree.weight[child] / tree.weight[node])]);
      }
    } else {
      ends.push([node, fraction]);
    }
  }
  return { visited: visits.map(([node]) => node), ends };
}

// The predicted class's position and probability, as Model.decide finds them.
function decide(ends, label) {
  const shares = label.classes.map(() => 0);
  for (const [node, fraction] of ends) {
    for (const [place, share] of probabilities(node, label)) shares[place] += fraction * share;
  }
  const scores = shares.map((share, place) => share && share / (tree.class_thresholds?.[place] ?? 1));
  const highest = Math.max(...scores);
  const best = scores.findIndex((score) => score >= highest - tree.tie_slack);
  return [best, shares[best]];
}
