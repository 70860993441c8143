// The model that embedding.py wrote: its aggregation and its decision.
const model = embedded("model");
const trees = embedded("trees");

// Each [column, number] of a node in a table that stores no zeros.
function cellsOf(table, node) {
  const first = table.first[node];
  return range(first, table.first[node + 1] - first).map((cell) => [table.column[cell], table.number[cell]]);
}

function sharesOf(amounts) {
  const total = sum(amounts);
  return amounts.map((each) => each / total);
}

function softmax(scores) {
  const highest = greatest(scores);
  return sharesOf(scores.map((score) => Math.exp(score - highest)));
}

const LINKS = {
  identity: (scores) => scores,
  log: (scores) => scores.map(Math.exp),
  logit: ([score]) => softmax([0, score]),
  "half-logit": ([score]) => softmax([0, 2 * score]),
  softmax,
  rules: (votes) => (sum(votes) > 0 ? sharesOf(votes) : model.default),
};

// What the trees add up to, before the link.
function scoresFor(row) {
  const totals = model.base_score.map(() => 0);
  for (const tree of trees) {
    for (const [node, fraction] of route(tree, row).ends) {
      for (const [column, term] of cellsOf(tree.terms, node)) totals[column] += fraction * term;
    }
  }
  return totals.map((total, column) => total / model.divisor + model.base_score[column]);
}

// The class probabilities or the predicted numbers, of all labels side by side.
const answersFor = (row) => LINKS[model.link](scoresFor(row));
const partFor = (label, answers) => answers.slice(label.start, label.start + (label.classes.length || 1));

// The position of the predicted class.
function decide(shares) {
  const { thresholds, costs, tie_slack: slack } = model.decision;
  let scores = shares;
  if (thresholds) {
    scores = shares.map((share, place) => share && share / thresholds[place]);
  } else if (costs) {
    scores = shares.map((_, predicted) => -sum(shares.map((share, actual) => share * costs[actual][predicted])));
  }
  const highest = greatest(scores);
  return scores.findIndex((score) => score >= highest - slack);
}
