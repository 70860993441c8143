// Path-dependent SHAP values, by the quadrature that model/shapley.py explains.

// The tree as steps, parents first. `known` is the part of the row that passes the path's tests of
// the step's feature, and `unknown` that of the cover. `prior` is the last step on that feature.
// A row that stops at a split takes a step of its own, which has no cover.
function stepsOf(tree, row, column) {
  const term = (node) => cellsOf(tree.terms, node).find(([own]) => own === column)?.[1] ?? 0;
  const steps = [];
  const add = (node, parent, prior, fraction, share) => {
    const isEnd = tree.feature[node] < 0 || node === parent?.node;
    steps.push({
      node, parent, prior, isEnd, feature: parent ? tree.feature[parent.node] : -1, value: isEnd ? term(node) : 0,
      known: (prior?.known ?? 1) * fraction, unknown: (prior?.unknown ?? 1) * share, cover: (parent?.cover ?? 1) * share,
      factor: 1, slope: 0, product: 1, below: 0,
    });
  };
  add(0, null, null, 1, 1);
  for (const step of steps) {
    if (step.isEnd) continue;
    let prior = step;
    while (prior.parent && prior.feature !== tree.feature[step.node]) prior = prior.parent;
    const ways = new Map(waysFrom(tree, step.node, row)), below = childrenOf(tree, step.node);
    const weight = sum(below.map((child) => tree.weight[child]));
    for (const child of below) {
      add(child, step, prior, ways.get(child) ?? 0, weight ? tree.weight[child] / weight : 1 / below.length);
    }
    if (!ways.size) add(step.node, step, prior, 1, 0);
  }
  return steps;
}

// Adds one tree's contributions to `byFeature`, and returns its expected value.
function addContributions(steps, byFeature) {
  const expected = sum(steps.map((step) => step.cover * step.value));
  const downwards = steps.slice(1), upwards = downwards.toReversed();
  for (const [point, weight] of model.quadrature) {
    for (const step of downwards) {
      step.factor = point * step.known + (1 - point) * step.unknown;
      step.slope = step.factor && (step.known - step.unknown) / step.factor;
      step.product = step.factor && step.parent.product * (step.factor / step.prior.factor);
      // Centred, or a large offset that all leaves share would swamp their differences.
      step.below = step.isEnd ? step.product * (step.value - expected) : 0;
    }
    for (const step of upwards) {
      byFeature[step.feature] += weight * step.below * (step.slope - step.prior.slope) / model.divisor;
      step.parent.below += step.below;
    }
  }
  return expected;
}

// The base value and each feature's contribution, which add up to one of `scoresFor(row)`.
function contributionsTo(column, row) {
  const byFeature = Object.fromEntries(Object.keys(model.fields).map((feature) => [feature, 0]));
  const adding = trees.filter((tree) => tree.terms.column.includes(column));
  const expected = adding.map((tree) => addContributions(stepsOf(tree, row, column), byFeature));
  return { base: model.base_score[column] + sum(expected) / model.divisor, byFeature };
}
