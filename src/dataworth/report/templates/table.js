// Sorts and searches the rows. Cells only ever become text nodes.
const STEP = 100;
const find = (id) => document.getElementById(id);
const sheet = JSON.parse(find("sheet").textContent);
const headings = [...find("rows").querySelectorAll("th button")];
const ends = [...document.querySelectorAll("[data-direction]")];
const value = sheet.names.indexOf("value");
const collator = new Intl.Collator(undefined, { numeric: true });
const state = { column: sheet.ranked ? value : -1, direction: 1, shown: STEP };
const rows = sheet.rows.map((cells, place) => ({
  cells,
  picture: sheet.pictures[place],
  text: cells.map(text).join("\n").toLowerCase(),
}));

function text(cell) {
  if (typeof cell !== "number" || Number.isInteger(cell)) return String(cell ?? "");
  return Math.abs(cell) < 1000 ? String(Number(cell.toPrecision(4))) : cell.toFixed(0);
}

// Numbers come before text and gaps come last, in either direction.
function compare(first, second) {
  const cells = [first.cells[state.column], second.cells[state.column]];
  const [a, b] = cells.map((cell) => (cell === null || cell === "" ? 2 : isNaN(cell) ? 1 : 0));
  if (a !== b || a === 2) return a - b;
  return state.direction * (a ? collator.compare(...cells) : cells[0] - cells[1]);
}

function line(row) {
  const tr = document.createElement("tr");
  if (sheet.pictures.length) {
    const td = tr.insertCell();
    if (row.picture) td.append(Object.assign(new Image(), { src: row.picture, alt: "" }));
  }
  for (const cell of row.cells) {
    const td = tr.insertCell();
    td.textContent = text(cell);
    td.className = typeof cell === "number" ? "number" : td.textContent.length > 40 ? "long" : "";
  }
  return tr;
}

function draw() {
  const words = find("search").value.toLowerCase().split(/\s+/);
  const found = rows.filter((row) => words.every((word) => row.text.includes(word)));
  find("rows").tBodies[0].replaceChildren(...found.slice(0, state.shown).map(line));
  find("more").hidden = found.length <= state.shown;
  find("count").value = `${found.length.toLocaleString()} of ${rows.length.toLocaleString()} rows`;
  headings.forEach((button, column) => {
    const order = state.direction > 0 ? "ascending" : "descending";
    button.parentNode.setAttribute("aria-sort", column === state.column ? order : "none");
  });
  for (const button of ends) {
    const pressed = state.column === value && state.direction === Number(button.dataset.direction);
    button.setAttribute("aria-pressed", pressed);
  }
}

function restart(change) {
  Object.assign(state, { shown: STEP }, change);
  if (change) rows.sort(compare);
  draw();
  find("rows").parentNode.scrollTop = 0;
}

headings.forEach((button, column) => {
  button.onclick = () => restart({ column, direction: column === state.column ? -state.direction : 1 });
});
for (const button of ends) {
  button.onclick = () => restart({ column: value, direction: Number(button.dataset.direction) });
}
find("search").oninput = () => restart();
find("more").onclick = () => {
  state.shown += 5 * STEP;
  draw();
};
find("controls").hidden = false;
draw();
