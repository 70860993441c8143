// The drawn tree: its arrays, the words that explorer.py wrote, and what follows from them.
const drawn = embedded("drawn");
const tree = trees[model.drawn];

const children = (node) => childrenOf(tree, node);
const isLeaf = (node) => tree.feature[node] < 0;
const fieldOf = (node) => model.fields[tree.feature[node]];

const parents = new Int32Array(tree.feature.length).fill(-1);
tree.first_child.forEach((first, node) => parents.fill(node, first, first + tree.child_count[node]));
const branchInto = (node) => node - tree.first_child[parents[node]];
const testInto = (node, outcome = drawn.outcome[node]) => `${fieldOf(parents[node]).name} ${outcome}`;

function wayTo(node) {
  const way = [];
  for (; node >= 0; node = parents[node]) way.push(node);
  return way.reverse();
}

// The [position, weight] of each of a label's classes that the node holds.
function classWeights(node, label = model.labels[0]) {
  return cellsOf(drawn.counts, node)
    .map(([column, weight]) => [column - label.start, weight])
    .filter(([place]) => place >= 0 && place < label.classes.length);
}
