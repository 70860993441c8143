// Draws the unfolded part of the tree from left to right, and moves and zooms it.
const CARD_WIDTH = 170, CARD_HEIGHT = 54, COLUMN = 370, ROW = 64, BEND = 90, RIBBON = 44;
const MOST_CARDS = 2000;

const byId = (id) => document.getElementById(id);
const view = { x: 0, y: 0, scale: 1 };
const state = { open: new Set(), matches: new Set(), path: new Set(), selected: 0 };
let places = new Map();

function element(tag, properties = {}, ...content) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...content);
  return made;
}

function coloured(colour, share) {
  const made = element("i");
  Object.assign(made.style, { background: colour, width: `${100 * share}%` });
  return made;
}

function stripes(node) {
  if (!tree.is_classifier) return [[tree.colour[node], 1]];
  return classShares(node).map(([place, share]) => [tree.class_colours[place], share]);
}

// Opens whole levels while they fit, and says whether that was all of them.
function unfoldLevels(mostCards, mostLevels = Infinity) {
  state.open.clear();
  let level = [0], cards = 1;
  for (let depth = 0; level.length; depth++) {
    const next = level.flatMap(children);
    cards += next.length;
    if (depth && next.length && (cards > mostCards || depth >= mostLevels)) return false;
    level.filter((node) => !isLeaf(node)).forEach((node) => state.open.add(node));
    level = next;
  }
  return true;
}

function reveal(node) {
  wayTo(node).slice(0, -1).forEach((ancestor) => state.open.add(ancestor));
}

// Each end of the unfolded tree has a row of its own, and a parent is centred on its children.
function layOut() {
  places = new Map();
  const waiting = [[0, 0]];
  let row = 0;
  while (waiting.length) {
    const [node, x] = waiting.pop();
    const isOpen = state.open.has(node);
    places.set(node, { x, y: isOpen ? 0 : ROW * row++ });
    if (isOpen) children(node).reverse().forEach((child) => waiting.push([child, x + COLUMN]));
  }
  for (const node of [...places.keys()].reverse().filter((each) => state.open.has(each))) {
    const below = children(node);
    places.get(node).y = (places.get(below[0]).y + places.get(below.at(-1)).y) / 2;
  }
}

function cardOf(node) {
  const isOpen = state.open.has(node);
  const title = isLeaf(node) ? tree.answer[node] : featureName(node);
  const bar = element("span", { className: "stripes" }, ...stripes(node).map((s) => coloured(...s)));
  const card = element("button", { className: "card", title },
    element("b", {}, title), element("small", {}, tree.detail[node]), bar);
  card.style.background = tree.fill[node];
  const made = element("div", { className: "node", id: `node-${node}` }, card);
  if (node) {
    made.append(element("span", { className: "outcome", title: testInto(node) }, tree.short_outcome[node]));
  }
  if (isLeaf(node)) {
    card.style.borderColor = tree.colour[node];
  } else {
    const toggle = { className: "toggle", ariaExpanded: isOpen, ariaLabel: `Branches of ${title}` };
    made.append(element("button", toggle, isOpen ? "−" : "+"));
  }
  made.classList.toggle("leaf", isLeaf(node));
  made.classList.toggle("folded", !isLeaf(node) && !isOpen);
  made.classList.toggle("match", state.matches.has(node));
  made.classList.toggle("on-path", state.path.has(node));
  made.classList.toggle("selected", state.selected === node);
  made.dataset.node = node;
  Object.assign(made.style, { left: `${places.get(node).x}px`, top: `${places.get(node).y}px` });
  return made;
}

// Markup of numbers and of our own colours alone: users' text never goes through innerHTML.
function ribbonsFrom(node) {
  const thickness = (child) => Math.max(1.5, RIBBON * tree.size[child] / tree.size[0] || 0);
  const left = places.get(node).x + CARD_WIDTH, bend = left + BEND;
  const total = children(node).reduce((sum, child) => sum + thickness(child), 0);
  const squeeze = Math.min(1, CARD_HEIGHT / total);
  let start = places.get(node).y + (CARD_HEIGHT - total * squeeze) / 2;
  return children(node).map((child) => {
    const { x, y } = places.get(child);
    let end = y + (CARD_HEIGHT - thickness(child)) / 2, done = -thickness(child) / 2;
    const slant = Math.max(-1, Math.min(1, (end - start) / 120));
    const strands = stripes(child).map(([colour, share]) => {
      const step = thickness(child) * share;
      const near = left + BEND / 2 - slant * done, far = near - slant * step;
      const outline = `M${left} ${start}C${near} ${start} ${near} ${end} ${bend} ${end}H${x}v${step}` +
        `H${bend}C${far} ${end + step} ${far} ${start + step * squeeze} ${left} ${start + step * squeeze}z`;
      start += step * squeeze;
      end += step;
      done += step;
      return `<path d="${outline}" fill="${colour}" stroke="${colour}" stroke-width="${Math.min(0.6, step)}"/>`;
    });
    return `<g class="${state.path.has(child) ? "on-path" : ""}">${strands.join("")}</g>`;
  }).join("");
}

// `anchor` is a node that stays where it is on the screen.
function draw(anchor = 0) {
  const before = places.get(anchor);
  layOut();
  if (before) view.y += (before.y - places.get(anchor).y) * view.scale;
  const cards = document.createDocumentFragment();
  for (const node of places.keys()) cards.append(cardOf(node));
  byId("cards").replaceChildren(cards);
  byId("ribbons").innerHTML = [...places.keys()].filter((n) => state.open.has(n)).map(ribbonsFrom).join("");
  byId("sheet").classList.toggle("tracing", state.path.size > 0);
  move(0, 0);
}

function move(right, down) {
  view.x += right;
  view.y += down;
  byId("sheet").style.transform = `translate(${view.x}px, ${view.y}px) scale(${view.scale})`;
}

function zoom(factor, x = byId("window").clientWidth / 2, y = byId("window").clientHeight / 2) {
  const change = Math.max(0.005, Math.min(3, view.scale * factor)) / view.scale;
  view.scale *= change;
  move((x - view.x) * (1 - change), (y - view.y) * (1 - change));
}

function fit(nodes = [...places.keys()], least = 0.005) {
  const spread = (axis, size) => {
    const all = nodes.map((node) => places.get(node)[axis]);
    const low = all.reduce((a, b) => Math.min(a, b)), high = all.reduce((a, b) => Math.max(a, b));
    return { middle: (low + high + size) / 2, size: high - low + size + 48 };
  };
  const across = spread("x", CARD_WIDTH), down = spread("y", CARD_HEIGHT);
  const { clientWidth: width, clientHeight: height } = byId("window");
  view.scale = Math.max(least, Math.min(1, width / across.size, height / down.size));
  view.x = width / 2 - across.middle * view.scale;
  view.y = height / 2 - down.middle * view.scale;
  move(0, 0);
}

function bringIntoView(node) {
  const card = byId(`node-${node}`).getBoundingClientRect(), frame = byId("window").getBoundingClientRect();
  const shift = (near, far) =>
    Math.max(0, frame[near] + 16 - card[near]) + Math.min(0, frame[far] - 24 - card[far]);
  move(shift("left", "right"), shift("top", "bottom"));
}

byId("window").addEventListener("pointermove", (event) => {
  if (event.buttons === 1) move(event.movementX, event.movementY);
});
byId("window").addEventListener("wheel", (event) => {
  if (!event.ctrlKey && !event.metaKey) return;
  event.preventDefault();
  const frame = byId("window").getBoundingClientRect();
  zoom(Math.exp(-event.deltaY / 300), event.clientX - frame.left, event.clientY - frame.top);
}, { passive: false });
byId("window").addEventListener("focusin", ({ target }) => {
  if (target.matches(":focus-visible")) bringIntoView(target.closest(".node").dataset.node);
});
byId("zoom-in").onclick = () => zoom(1.3);
byId("zoom-out").onclick = () => zoom(1 / 1.3);
byId("fit").onclick = () => fit();
