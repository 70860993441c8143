// Sends a row down a tree, as model/router.py does. A row is its numbers by feature.
const BLEND = -2;
const UNSEEN = -1;

const childrenOf = (tree, node) => range(tree.first_child[node], tree.child_count[node]);

// Negative if the row ends at the node, or is divided there.
function branchFor(tree, node, value) {
  if (tree.feature[node] < 0) return -1;
  if (Number.isNaN(value)) return tree.missing[node];
  if (tree.threshold[node] !== null) return Number(value > Number(tree.threshold[node]));
  const first = tree.first_listed[node];
  for (let entry = first; entry < first + tree.listed_count[node]; entry++) {
    if (tree.listed[entry] === value) return tree.listed_branch[entry];
  }
  return tree.otherwise[node];
}

// Each [child, fraction] that the row goes on to. There is none if it ends at the node.
function waysFrom(tree, node, row) {
  const branch = branchFor(tree, node, row[tree.feature[node]]);
  if (branch >= 0) return [[tree.first_child[node] + branch, 1]];
  if (branch !== BLEND) return [];
  return childrenOf(tree, node).map((child) => [child, tree.weight[child] / tree.weight[node]]);
}

// The nodes that the row visits, and each [node, fraction] where it ends.
function route(tree, row) {
  const visits = [[0, 1]], ends = [];
  for (const [node, fraction] of visits) {
    const ways = waysFrom(tree, node, row);
    for (const [child, part] of ways) visits.push([child, fraction * part]);
    if (!ways.length) ends.push([node, fraction]);
  }
  return { visited: visits.map(([node]) => node), ends };
}
