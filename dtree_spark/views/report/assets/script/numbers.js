// Small sums, and how numbers are spelt and read.
const range = (start, count) => Array.from({ length: count }, (_, step) => start + step);
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const greatest = (numbers) => numbers.reduce((most, number) => Math.max(most, number), -Infinity);
const least = (numbers) => -greatest(numbers.map((number) => -number));

const amount = (number) =>
  number.toLocaleString("en", number < 1 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 2 });

// At least two digits of the share, or of the rest if that is less.
function percent(share) {
  if (Number.isNaN(share)) return "n/a";
  const rarer = 100 * Math.min(share, 1 - share);
  return `${(100 * share).toFixed(rarer > 1e-7 ? Math.max(1, 1 - Math.floor(Math.log10(rarer))) : 1)}%`;
}

// To a thousandth of the spread and to four digits or more, as the other views do.
function estimate(number, spread = 0) {
  if (!number || !Number.isFinite(number)) return Number.isNaN(number) ? "n/a" : String(number);
  const power = (size) => Math.floor(Math.log10(size)), size = Math.abs(number);
  const decimals = Math.max(0, 3 - power(Math.min(size, spread || size)));
  return String(Number(number.toPrecision(Math.min(17, power(size) + 1 + decimals))));
}

// NaN for an empty text. A comma is a decimal mark, unless it could as well group thousands.
function readNumber(typed) {
  const text = typed.trim().replace("−", "-");
  if (!text) return NaN;
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new RangeError(`Type ${text.replace(",", "")} or ${text.replace(",", ".")}.`);
  }
  if (/^[-+]?inf(inity)?$/i.test(text)) return text.startsWith("-") ? -Infinity : Infinity;
  if (/^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(text)) return Number(text.replace(",", "."));
  throw new RangeError("Type a number such as 1234.5, without units or grouping.");
}

// What `read` makes of an input, or null. The element after the input then says what is wrong.
function checked(input, read) {
  let number = null, fault = "";
  try {
    number = read(input);
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    fault = error.message;
  }
  input.ariaInvalid = Boolean(fault);
  input.nextElementSibling.textContent = fault;
  return number;
}
