// Moves and zooms the picture, by mouse, touch and buttons.
const READABLE = 0.8, SMALLEST = 0.005, LARGEST = 3;
const view = { x: 0, y: 0, scale: 1 };
const frame = byId("window");

function move(right, down) {
  view.x += right;
  view.y += down;
  byId("sheet").style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

// The point `about`, in the browser's window, stays where it is.
function zoom(factor, about) {
  const { left, top, width, height } = frame.getBoundingClientRect();
  const [x, y] = about ? [about.x - left, about.y - top] : [width / 2, height / 2];
  const change = Math.max(SMALLEST, Math.min(LARGEST, view.scale * factor)) / view.scale;
  view.scale *= change;
  move((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

function fit(nodes = [...places.keys()], smallest = SMALLEST) {
  const spread = (axis, size) => {
    const all = nodes.map((node) => places.get(node)[axis]), low = least(all), high = greatest(all);
    return { middle: (low + high + size) / 2, size: high - low + size + 48 };
  };
  const across = spread("x", measures().card), down = spread("y", CARD_HEIGHT);
  const { clientWidth: width, clientHeight: height } = frame;
  view.scale = Math.max(smallest, Math.min(1, width / across.size, height / down.size));
  view.x = width / 2 - across.middle * view.scale;
  view.y = height / 2 - down.middle * view.scale;
  move(0, 0);
}

// With the label of the branch that leads in.
function bringIntoView(node) {
  const parts = [...byId(`node-${node}`).children].map((part) => part.getBoundingClientRect());
  const edges = frame.getBoundingClientRect();
  const shift = (near, far) =>
    Math.max(0, edges[near] + 10 - least(parts.map((part) => part[near]))) +
    Math.min(0, edges[far] - 10 - greatest(parts.map((part) => part[far])));
  move(shift("left", "right"), shift("top", "bottom"));
}

// The picture follows the middle of the pointers that are down, and two of them pinch it.
const pointers = new Map();

function grip() {
  const [one, other = one] = pointers.values();
  return { x: (one.x + other.x) / 2, y: (one.y + other.y) / 2, span: Math.hypot(one.x - other.x, one.y - other.y) };
}

frame.addEventListener("pointerdown", ({ pointerId, button, x, y }) => {
  if (button === 0) pointers.set(pointerId, { x, y });
});
addEventListener("pointermove", ({ pointerId, buttons, x, y }) => {
  if (!buttons) pointers.delete(pointerId); // it was let go where the page could not see
  if (!pointers.has(pointerId)) return;
  const before = grip();
  pointers.set(pointerId, { x, y });
  const after = grip();
  move(after.x - before.x, after.y - before.y);
  if (before.span && after.span) zoom(after.span / before.span, after);
});
for (const name of ["pointerup", "pointercancel"]) {
  addEventListener(name, ({ pointerId }) => pointers.delete(pointerId));
}
frame.addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  zoom(Math.exp(-event.deltaY / 300), event);
}, { passive: false });
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("fit").onclick = () => fit();
