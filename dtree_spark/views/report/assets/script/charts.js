// Small line charts, which thresholds.js draws anew as the reader moves the threshold.
const CHART_WIDTH = 220, CHART_HEIGHT = 170;

// The least of 1, 2, 4, 6 and 8 times a power of ten that is no less than the number.
function roundedUp(number) {
  const unit = 10 ** Math.floor(Math.log10(number || 1));
  return unit * ([1, 2, 4, 6, 8].find((step) => step * unit >= number) ?? 10);
}

// `line`, `dots` and `guide` are lists of [x, y], and a dot may add its radius and a tooltip.
function drawChart(id, { across, down, right = 1, top = 1, line, dots, guide = [] }) {
  const x = (value) => CHART_WIDTH * value / right, y = (value) => CHART_HEIGHT * (1 - value / top);
  const points = (list) => list.map(([a, b]) => `${x(a).toFixed(1)},${y(b).toFixed(1)}`).join(" ");
  const text = (left, bottom, anchor, words) => shape("text", { x: left, y: bottom, "text-anchor": anchor }, words);
  const ticks = range(0, 5).flatMap((step) => [
    shape("path", { class: "grid", d: `M0 ${y(top * step / 4)}H${CHART_WIDTH}` }),
    text(-6, y(top * step / 4) + 4, "end", estimate(top * step / 4)),
    text(x(right * step / 4), CHART_HEIGHT + 16, "middle", estimate(right * step / 4)),
  ]);
  byId(id).replaceChildren(
    ...ticks,
    text(CHART_WIDTH / 2, CHART_HEIGHT + 32, "middle", across),
    text(-40, -12, "start", down),
    shape("polyline", { class: "guide", points: points(guide) }),
    shape("polyline", { class: "curve", points: points(line) }),
    ...dots.map(([a, b, r = 5, hint = ""]) => shape("circle", { cx: x(a), cy: y(b), r }, shape("title", {}, hint))));
}
