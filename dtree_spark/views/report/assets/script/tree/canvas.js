// Draws the unfolded nodes as cards, joined by ribbons.
const RIBBON = 44, FADED = "#dfe3e8", OR_MISSING = " or missing";

// Each [colour, share, name]. While one class is singled out, the others are grey.
function stripes(node) {
  if (!drawn.counts) return [[drawn.colour[node], 1, ""]];
  return classWeights(node).map(([place, weight]) => [
    (state.singledClass ?? place) === place ? drawn.class_colours[place] : FADED,
    weight / drawn.size[node],
    model.labels[0].classes[place],
  ]);
}

// A long set of values is cut short, but never the words that follow it.
function outcomeOf(node) {
  const text = drawn.short_outcome[node];
  const parts = text.endsWith(OR_MISSING) ? [text.slice(0, -OR_MISSING.length), OR_MISSING] : [text];
  return element("span", { className: "outcome", title: testInto(node) },
    ...parts.map((part) => element("span", {}, part)));
}

function cardOf(node) {
  const isOpen = state.open.has(node), { depth, x, y } = places.get(node);
  const title = isLeaf(node) ? drawn.answer[node] : fieldOf(node).name;
  const bar = stripes(node).map(([colour, share, name]) => coloured(colour, share, { title: name }));
  const card = element("div", { className: "card", title },
    element("b", {}, title),
    element("small", { title: drawn.detail[node] }, drawn.detail[node]),
    element("span", { className: "stripes" }, ...bar));
  card.style.background = drawn.fill[node];
  const made = element("div", {
    className: "node", id: `node-${node}`, role: "treeitem", tabIndex: -1, ariaLevel: depth + 1,
    ariaLabel: `${node ? `${testInto(node)}: ` : ""}${title}, ${drawn.detail[node]}`,
  }, card);
  if (node) made.append(outcomeOf(node));
  if (isLeaf(node)) {
    card.style.borderColor = drawn.colour[node];
  } else {
    made.ariaExpanded = isOpen;
    made.append(element("span", { className: "toggle" }, isOpen ? "−" : "+"));
  }
  made.classList.toggle("leaf", isLeaf(node));
  made.classList.toggle("match", state.matches.has(node));
  made.classList.toggle("on-path", state.path.has(node));
  made.dataset.node = node;
  Object.assign(made.style, { left: `${x}px`, top: `${y}px` });
  return made;
}

// The selected node is the tree's one tab stop.
function markSelected(isSelected) {
  const made = byId(`node-${state.selected}`);
  if (!made) return;
  made.classList.toggle("selected", isSelected);
  Object.assign(made, { tabIndex: isSelected ? 0 : -1, ariaSelected: isSelected });
}

// Markup of numbers and of our own colours alone.
function ribbonsFrom(node, { card, bend: reach }) {
  const thickness = (child) => Math.max(1.5, RIBBON * drawn.size[child] / drawn.size[0] || 0);
  const left = places.get(node).x + card, bend = left + reach;
  const total = sum(children(node).map(thickness));
  const squeeze = Math.min(1, CARD_HEIGHT / total);
  let start = places.get(node).y + (CARD_HEIGHT - total * squeeze) / 2;
  return children(node).map((child) => {
    const { x, y } = places.get(child);
    let end = y + (CARD_HEIGHT - thickness(child)) / 2, done = -thickness(child) / 2;
    const slant = Math.max(-1, Math.min(1, (end - start) / 120)) * Math.min(1, reach / 60);
    const strands = stripes(child).map(([colour, share]) => {
      const step = thickness(child) * share;
      const near = left + reach / 2 - slant * done, far = near - slant * step;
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
  const before = places.get(anchor), sizes = measures();
  layOut();
  if (before) view.y += (before.y - places.get(anchor).y) * view.scale;
  const cards = document.createDocumentFragment(), shown = [...places.keys()];
  for (const node of shown) cards.append(cardOf(node));
  byId("cards").replaceChildren(cards);
  const opened = shown.filter((node) => state.open.has(node));
  byId("ribbons").innerHTML = opened.map((node) => ribbonsFrom(node, sizes)).join("");
  byId("sheet").classList.toggle("tracing", state.path.size > 0);
  byId("shown").textContent =
    shown.length < parents.length ? `Showing ${amount(shown.length)} of ${amount(parents.length)} nodes.` : "";
  markSelected(true);
  move(0, 0);
}
