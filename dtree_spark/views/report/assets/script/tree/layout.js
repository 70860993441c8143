// Which nodes are unfolded, and where each lies. The tree runs from left to right.
const CARD_HEIGHT = 54, ROW = 64, MOST_CARDS = 2000;
const state = { open: new Set(), matches: new Set(), path: new Set(), selected: 0, singledClass: null };
let places = new Map();

// The style sheet sets these, and makes them smaller on a narrow screen.
function measures() {
  const style = getComputedStyle(byId("window"));
  const [card, bend, label] = ["--card", "--bend", "--label"].map((name) => parseFloat(style.getPropertyValue(name)));
  return { card, bend, column: card + bend + label };
}

// Opens whole levels while they fit.
function unfoldLevels(mostCards, mostLevels = Infinity) {
  state.open.clear();
  let level = [0], cards = 1;
  for (let depth = 0; level.length; depth++) {
    const next = level.flatMap(children);
    cards += next.length;
    if (depth && (cards > mostCards || depth >= mostLevels)) return;
    level.filter((node) => !isLeaf(node)).forEach((node) => state.open.add(node));
    level = next;
  }
}

function reveal(node) {
  wayTo(node).slice(0, -1).forEach((ancestor) => state.open.add(ancestor));
}

// Each end of the unfolded tree has a row of its own, and a parent is centred on its children.
function layOut() {
  places = new Map();
  const waiting = [[0, 0]], { column } = measures();
  let row = 0;
  while (waiting.length) {
    const [node, depth] = waiting.pop();
    const isOpen = state.open.has(node);
    places.set(node, { depth, x: depth * column, y: isOpen ? 0 : ROW * row++ });
    if (isOpen) children(node).reverse().forEach((child) => waiting.push([child, depth + 1]));
  }
  for (const node of [...places.keys()].reverse().filter((each) => state.open.has(each))) {
    const below = children(node);
    places.get(node).y = (places.get(below[0]).y + places.get(below.at(-1)).y) / 2;
  }
}
