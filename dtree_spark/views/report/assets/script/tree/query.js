// Finds the nodes that a search means: a feature, a value or class, or a feature and then a value.
const SIGNS = {
  "!=": "!=", "≠": "!=", "not in ": "!=", "<=": "<=", "≤": "<=", "<": "<=", ">=": ">", "≥": ">", ">": ">",
  "==": "", "=": "", "in ": "", "is ": "",
};
const plain = (text) => text.toLowerCase().replace(/\s+/g, " ").trim();
const isWhole = (text, wanted) => plain(text) === wanted;
const beginsWord = (text, wanted) => ` ${plain(text).replaceAll("_", " ")} ${plain(text)}`.includes(` ${wanted}`);

const nodes = range(0, parents.length);
const branchesOf = Map.groupBy(nodes.slice(1), (node) => tree.feature[parents[node]]);
const excludes = (node) => /^(!=|not in) /.test(drawn.outcome[node]);

// Each [sign, value] that the query can mean for a column. An empty value stands for any.
function readings(query, name) {
  const found = [["", query]], rest = query.slice(plain(name).length);
  if (!query.startsWith(plain(name)) || /^[^ =!<>≠≤≥]/.test(rest)) return found;
  const sign = Object.keys(SIGNS).find((each) => `${rest.trim()} `.startsWith(each)) ?? "";
  return [...found, ["", rest.trim()], [SIGNS[sign] ?? "", rest.trim().slice(sign.length).trim()]];
}

// A test of whether a branch names the value: alone, in a set, as its threshold or as "missing".
function naming(field, value, fits) {
  const codes = (field.options ?? []).filter(([, text]) => fits(text, value)).map(([code]) => code);
  return (node) => {
    const outcome = drawn.outcome[node];
    if (/(is|or) missing$/.test(outcome) && fits("missing", value)) return true;
    if (outcome.startsWith("is ")) return false;
    if (!field.options) return fits(outcome.replace(/^\S+ | or missing$/g, ""), value);
    return codes.some((code) => (branchFor(tree, parents[node], code) === branchInto(node)) !== excludes(node));
  };
}

function branchesFor(query, fits) {
  return [...branchesOf].flatMap(([feature, branches]) => {
    const field = model.fields[feature];
    if (fits(field.name, query)) return branches;
    const meant = readings(query, field.name).flatMap(([sign, value]) => {
      const hasSign = (node) => (sign === "!=" ? excludes(node) : drawn.outcome[node].startsWith(sign));
      return branches.filter(hasSign).filter(value ? naming(field, value, fits) : () => true);
    });
    const isCondition = query.startsWith(`${plain(field.name)} `);
    return isCondition ? [...meant, ...branches.filter((node) => fits(testInto(node), query))] : meant;
  });
}

const answersMeant = (query, label) =>
  readings(query, label.name).filter(([sign, value]) => value && !sign).map(([, value]) => value);

function leavesFor(query, fits) {
  const values = model.labels.flatMap((label) => answersMeant(query, label));
  const parts = (text) => (model.labels.length > 1 ? text.slice(1, -1).split(", ") : [text]);
  const isMeant = (text) => values.some((value) => fits(text, value));
  return nodes.filter((node) => isLeaf(node) && parts(drawn.answer[node]).some(isMeant));
}

// The position of the class that the query names, or null.
function classFor(query) {
  const [label] = model.labels, values = answersMeant(query, label);
  const place = label.classes.findIndex((name) => values.includes(plain(name)));
  return place < 0 ? null : place;
}

const isKnown = (query) => classFor(query) !== null || Object.values(model.fields).some(({ name, options }) =>
  readings(query, name).some(([, value]) => options?.some(([, text]) => isWhole(text, value))));

// Only a query that is no whole name or value is taken for the beginning of one.
function nodesFor(query) {
  const by = (fits) => [...new Set([...branchesFor(query, fits), ...leavesFor(query, fits)])].sort((a, b) => a - b);
  const found = by(isWhole);
  return found.length || isKnown(query) ? found : by(beginsWord);
}
