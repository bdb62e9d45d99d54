// How a cell is shown and ordered. It is a number, text or null; the user's numbers are text.
const NUMBER = /^[+-]?((0|[1-9]\d*)(\.\d*)?|\.\d+)(e[+-]?\d+)?$/i; // 007 is a code
const collator = new Intl.Collator("en", { numeric: true });

const exactText = (cell) => String(cell ?? "");
const numberIn = (cell) => (typeof cell === "number" || NUMBER.test(cell) ? Number(cell) : NaN);
const withCommas = (count) => count.toLocaleString("en");
const counted = (count, noun) => `${withCommas(count)} ${noun}${count === 1 ? "" : "s"}`;

function shortText(cell) {
  if (typeof cell !== "number" || Number.isInteger(cell)) return exactText(cell);
  return Math.abs(cell) < 1000 ? String(Number(cell.toPrecision(4))) : cell.toFixed(0);
}

// Numbers come before text and gaps come last, in either direction.
function sortedBy(items, cellOf, direction = 1) {
  const keyed = items.map((item) => {
    const [text, number] = [exactText(cellOf(item)), numberIn(cellOf(item))];
    return { item, text, number, kind: text === "" ? 2 : Number.isNaN(number) ? 1 : 0 };
  });
  const within = (a, b) => (a.kind ? collator.compare(a.text, b.text) : a.number - b.number);
  return keyed.sort((a, b) => a.kind - b.kind || direction * within(a, b)).map(({ item }) => item);
}
