// Lights a typed row's way down the drawn tree, and words it as views/explain.py does.
function oddity(node, row) {
  const { name, options, is_partial: isPartial } = fieldOf(node), value = row[tree.feature[node]];
  if (Number.isNaN(value)) return `${name} is missing`;
  return options && !isPartial && value === UNSEEN ? `${name} = ${ANOTHER} was not seen in training` : null;
}

function stepInto(node, row) {
  const text = testInto(node, drawn.exact_outcome[node]), reason = oddity(parents[node], row);
  const saysSo = Number.isNaN(row[tree.feature[parents[node]]]) && /(is|or) missing$/.test(text);
  return !reason || saysSo ? text : `${reason}, and goes with ${text}`;
}

function stepAt(node, row) {
  const feature = tree.feature[node];
  const reason = oddity(node, row) ?? `${typedText(feature, row[feature])} has no training rows here`;
  return branchFor(tree, node, row[feature]) === BLEND
    ? `${reason}, so the answers of all its branches are blended`
    : `${reason}, so the answer is that of the rows which came this far`;
}

function trace(row) {
  const { visited } = route(tree, row);
  // A leaf, or the first split at which the row stops or is divided.
  const last = visited.find((node) => branchFor(tree, node, row[tree.feature[node]]) < 0);
  state.path = new Set(visited);
  state.open = new Set(visited.slice(1, MOST_CARDS / 10).map((node) => parents[node]));
  reveal(last);
  draw();
  const steps = wayTo(last).slice(1).map((node) => stepInto(node, row));
  select(last, isLeaf(last) ? steps : [...steps, stepAt(last, row)]);
  fit(undefined, READABLE);
  bringIntoView(last);
}

rowListeners.push((row) => {
  if (row) return trace(row);
  state.path.clear();
  unfoldTop();
  select(0);
});
