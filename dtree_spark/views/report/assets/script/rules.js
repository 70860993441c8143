// Marks the rules that cover a typed row, and shows those alone.
const ruleRows = [...byId("rules").tBodies[0].rows]; // one for each tree; the last is the default

function covers(rule, row) {
  return route(trees[rule], row).ends.some(([node]) => cellsOf(trees[rule].terms, node).length);
}

rowListeners.push((row) => {
  const count = ruleRows.length - 1;
  const covering = new Set(row ? range(0, count).filter((rule) => covers(rule, row)) : []);
  const tally = covering.size ? `The row meets ${amount(covering.size)} of ${amount(count)}.` : "No rule covers the row.";
  if (row && !covering.size) covering.add(count);
  ruleRows.forEach((line, rule) => line.classList.toggle("on-path", covering.has(rule)));
  byId("rules").classList.toggle("tracing", Boolean(row));
  byId("status").textContent = row ? tally : "";
});
