// What the side panel says of the selected node.
function distribution(node, label) {
  const rows = classWeights(node, label).map(([place, count]) => element("tr", {},
    element("th", {}, label.classes[place]),
    element("td", { className: "bar" }, coloured(drawn.class_colours[place], count / drawn.size[node])),
    element("td", {}, amount(count)),
    element("td", {}, percent(count / drawn.size[node]))));
  const caption = model.labels.length > 1 ? [element("caption", {}, label.name)] : [];
  return element("table", { className: "bars" }, ...caption, ...rows);
}

function missingText(node) {
  const branch = tree.missing[node], lead = `If ${fieldOf(node).name} is missing,`;
  if (branch === BLEND) return `${lead} all branches are blended.`;
  if (branch < 0) return `${lead} this node answers.`;
  return `${lead} the row goes with ${testInto(tree.first_child[node] + branch)}.`;
}

// `steps` say how a row came to the node.
function select(node, steps = wayTo(node).slice(1).map((step) => testInto(step))) {
  markSelected(false);
  state.selected = node;
  markSelected(true);
  const facts = [
    drawn.rows[node],
    `${percent(drawn.size[node] / drawn.size[0])} of the training ${drawn.is_weighted ? "weight" : "rows"}`,
    ...(drawn.impurity ? [`${drawn.counts ? "impurity" : "variance"} ${drawn.impurity[node]}`] : []),
    ...(isLeaf(node) ? [] : [`gain ${drawn.gain[node]}`]),
  ];
  byId("details").replaceChildren(
    element("h2", {}, `${isLeaf(node) ? "Leaf" : "Node"} ${node}: ${drawn.answer[node]}`),
    element("p", { className: "note" }, facts.join(", ")),
    element("ol", {}, ...steps.map((step) => element("li", {}, step))),
    ...(drawn.counts ? model.labels.map((label) => distribution(node, label)) : []),
    ...(isLeaf(node) ? [] : [element("p", { className: "note" }, missingText(node))]));
}
