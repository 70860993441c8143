// Folds the tree and walks it, by mouse and by keys.
const LEGIBLE = 0.55;

function toggle(node) {
  if (isLeaf(node)) return;
  if (!state.open.delete(node)) state.open.add(node);
  draw(node);
  if (state.open.has(node)) [node, tree.first_child[node]].forEach(bringIntoView);
}

function unfold(mostCards, mostLevels, smallest = READABLE) {
  unfoldLevels(mostCards, mostLevels);
  draw();
  if (!places.has(state.selected)) select(wayTo(state.selected).findLast((node) => places.has(node)));
  fit(undefined, smallest);
  bringIntoView(0);
}

// As many levels as can be read without zooming.
function unfoldTop() {
  const { card, column } = measures();
  const levels = Math.floor((frame.clientWidth / READABLE - card) / column);
  unfold(24, Math.min(3, levels), levels > 1 ? READABLE : 1);
}

function showFocus() {
  if (view.scale < LEGIBLE) zoom(READABLE / view.scale);
  bringIntoView(state.selected);
  document.activeElement.scrollIntoView({ block: "nearest" });
}

const focusSelected = () => byId(`node-${state.selected}`).focus({ preventScroll: true });

// The node so many places further down in the same column.
function neighbour(node, step) {
  const column = [...places.keys()].filter((other) => places.get(other).depth === places.get(node).depth);
  return column[column.indexOf(node) + step] ?? node;
}

const KEYS = {
  ArrowUp: (node) => select(neighbour(node, -1)),
  ArrowDown: (node) => select(neighbour(node, 1)),
  ArrowLeft: (node) => select(Math.max(0, parents[node])),
  ArrowRight: (node) => (state.open.has(node) ? select(tree.first_child[node]) : toggle(node)),
  Home: () => select(0),
  Enter: toggle,
  " ": toggle,
};

byId("cards").onkeydown = (event) => {
  if (!Object.hasOwn(KEYS, event.key) || event.altKey || event.ctrlKey || event.metaKey) return;
  event.preventDefault();
  KEYS[event.key](state.selected);
  focusSelected();
  showFocus();
};
byId("cards").addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible") && !pointers.size) showFocus();
});
byId("cards").onclick = ({ target }) => {
  const card = target.closest(".node");
  if (!card) return;
  select(Number(card.dataset.node));
  if (target.matches(".toggle")) toggle(state.selected);
  focusSelected();
};
byId("unfold").onclick = () => unfold(MOST_CARDS, Infinity, 0.3);
byId("fold").onclick = () => unfold(0);
// The style sheet changes the measures at this width, as when a phone is turned.
matchMedia("(max-width: 520px)").onchange = () => {
  draw();
  fit(undefined, READABLE);
  bringIntoView(state.selected);
};

unfoldTop();
select(0);
