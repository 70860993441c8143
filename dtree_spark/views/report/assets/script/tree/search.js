// The search box, and the legend, which searches for a class.
let matches = [], turn = 0;

function showMatch() {
  const node = matches[turn % matches.length];
  if (node !== undefined) reveal(node);
  draw();
  if (node === undefined) {
    const none = state.singledClass === null ? "No match." : "No leaf predicts it.";
    byId("found").textContent = byId("search").value.trim() && none;
    return;
  }
  byId("found").textContent = `Match ${amount(turn % matches.length + 1)} of ${amount(matches.length)}.`;
  select(node);
  fit([node]);
  bringIntoView(node);
}

function search() {
  const query = plain(byId("search").value);
  matches = query ? nodesFor(query) : [];
  turn = 0;
  Object.assign(state, { matches: new Set(matches), singledClass: query ? classFor(query) : null });
  for (const key of byId("legend").querySelectorAll("button")) {
    key.ariaPressed = Number(key.value) === state.singledClass;
  }
  showMatch();
}

byId("search").oninput = search;
byId("search").onkeydown = ({ key }) => { if (key === "Enter") byId("next").click(); };
byId("next").onclick = () => { turn++; showMatch(); };
byId("legend").onclick = ({ target }) => {
  const key = target.closest("button"), [{ name, classes }] = model.labels;
  if (!key) return;
  byId("search").value = key.ariaPressed === "true" ? "" : `${name} = ${classes[key.value]}`;
  search();
};
