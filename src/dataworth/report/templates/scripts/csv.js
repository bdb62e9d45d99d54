// Saves lines as a CSV file, with the guard against formulas of results/tables.py.
const FORMULA = /^[' \n]*[=+\-@\t\r]/;
const SIGNED_NUMBER = /^[+-]([\d.,]+([eE][+-]?\d+)?)?$/;

function csvCell(cell) {
  let text = exactText(cell);
  if (FORMULA.test(text) && !SIGNED_NUMBER.test(text)) text = "'" + text;
  return /[",;|\t\r\n]/.test(text) ? `"${text.replaceAll('"', '""')}"` : text;
}

function saveCsv(name, lines) {
  // Without the byte order mark, Excel misreads letters outside ASCII.
  const parts = ["\ufeff", ...lines.map((cells) => cells.map(csvCell).join(",") + "\n")];
  const href = URL.createObjectURL(new Blob(parts, { type: "text/csv" }));
  element("a", { href, download: name }).click();
}
