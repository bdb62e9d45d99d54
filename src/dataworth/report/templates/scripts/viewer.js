// One row, picture or plot, large, in a dialog.
const viewer = byId("viewer");

// `fields` are [name, text] pairs.
function showLarge({ title, picture, fields = [], kind = "" }) {
  const image = picture ? [element("img", { src: picture, alt: title, className: kind })] : [];
  const pairs = fields.map(([name, text]) => {
    const className = text.length > 60 ? "wide" : "";
    return element("div", { className }, element("dt", {}, name), element("dd", {}, text));
  });
  byId("viewer-title").textContent = title;
  byId("viewer-body").replaceChildren(...image, element("dl", {}, ...pairs));
  byId("viewer-steps").hidden = kind !== "listed";
  if (!viewer.open) viewer.showModal();
}

// The table's current row. The dialog follows its cursor, which the arrows move.
function connectViewer(table, noun) {
  const isStepping = () => viewer.open && !byId("viewer-steps").hidden;
  const show = () => {
    if (!table.current) return viewer.close();
    showLarge({ ...describe(table.current), kind: "listed" });
    const count = counted(table.matches.length, noun);
    byId("viewer-place").value = `${withCommas(table.cursor + 1)} of ${count}`;
  };

  function describe({ cells, picture, caption }) {
    const [key, ...others] = table.columns.filter((column) => !column.cell);
    const fields = others.map(({ name, index }) => [name, exactText(cells[index])]);
    const title = `${key.name} ${cells[key.index]}${caption ? `: ${caption}` : ""}`;
    return { title, picture, fields };
  }

  table.addEventListener("open", show);
  table.addEventListener("draw", () => isStepping() && show());
  byId("previous").onclick = () => table.moveTo(table.cursor - 1);
  byId("next").onclick = () => table.moveTo(table.cursor + 1);
  viewer.addEventListener("keydown", (event) => {
    const step = { arrowright: 1, arrowleft: -1 }[shortcutOf(event)];
    if (step && isStepping()) table.moveTo(table.cursor + step);
  });
  viewer.onclose = () => viewer.open || byId("viewer-steps").hidden || table.focus();
  for (const button of document.querySelectorAll("[data-row]")) {
    button.onclick = () => showLarge(describe(table.rows[button.dataset.row]));
  }
}

// Plots, and the pictures and rows of the small tables, hold all that there is to show of them.
function connectFigures() {
  for (const button of document.querySelectorAll("[data-fields], button.plot")) {
    const [image, fields] = [button.querySelector("img"), JSON.parse(button.dataset.fields ?? "[]")];
    const texts = fields.map(([name, cell]) => [name, exactText(cell)]).filter(([, text]) => text);
    const kind = button.classList.contains("plot") ? "plot" : "";
    button.onclick = () => showLarge({ title: button.title, picture: image?.src, fields: texts, kind });
  }
  byId("viewer-close").onclick = () => viewer.close();
  viewer.onclick = ({ target }) => target === viewer && viewer.close();
}
