// The typed row: its fields, and the model's answer.
const ANOTHER = "(another value)";
const rowListeners = []; // each is called with the row, or with null if there is none

function inputFor(field) {
  if (!field.options) {
    // An input of type "number" drops a comma without a word.
    const step = field.type === "datetime-local" ? 1 : "any";
    return element("input", field.type === "number" ? { autocomplete: "off" } : { type: field.type, step });
  }
  const list = element("select");
  for (const [code, text] of [["", ""], ...field.options, [UNSEEN, ANOTHER]]) list.append(new Option(text, code));
  return list;
}

const inputs = new Map(Object.entries(model.fields).map(([feature, field]) => {
  const input = Object.assign(inputFor(field), { id: `field-${feature}` });
  const name = field.zone && !field.options ? `${field.name} (${field.zone})` : field.name;
  byId("fields").append(element("label", {}, name, input, element("small", { className: "fault" })));
  return [feature, input];
}));

function readField(input) {
  if (input.validity.badInput) throw new RangeError("Complete the date, or empty it.");
  return input.type.startsWith("date") ? input.valueAsNumber : readNumber(input.value);
}

const readRow = () => Object.fromEntries([...inputs].map(([feature, input]) => [feature, checked(input, readField)]));

// Such as `debt = 5400`, with the number that the text was read as.
function typedText(feature, value) {
  const { name, type } = model.fields[feature], input = inputs.get(String(feature));
  if (Number.isNaN(value)) return `${name} is missing`;
  return `${name} = ${input.selectedOptions?.[0].text ?? (type === "number" ? value : input.value)}`;
}

function answerText(row) {
  const answers = answersFor(row);
  const text = model.labels.map((label) => {
    const own = partFor(label, answers);
    if (!label.classes.length) return estimate(own[0], label.spread);
    const best = decide(own);
    return `${label.classes[best]} (${percent(own[best])})`;
  }).join(", ");
  return model.is_part_of_score ? `Adds ${text} to the ${model.labels[0].name}` : text;
}

function answer(event) {
  event.preventDefault();
  const row = readRow(), faulty = Object.keys(row).find((feature) => row[feature] === null);
  byId("answer").value = faulty ? `No answer: check ${model.fields[faulty].name}.` : answerText(row);
  rowListeners.forEach((listener) => listener(faulty ? null : row));
}

Object.assign(byId("row"), { oninput: answer, onsubmit: answer });
byId("row").onreset = () => {
  byId("answer").defaultValue = "";
  for (const input of inputs.values()) checked(input, () => NaN);
  rowListeners.forEach((listener) => listener(null));
};
