// What stands above the table: the count, the filters in force, the two ends and the CSV file.
function connectToolbar(table, sheet, noun) {
  const value = table.columns.find((column) => column.name === "value");
  const ends = document.querySelectorAll("[data-direction]");
  const isPartial = sheet.rows.length < sheet.total;

  function count(isFiltered) {
    const listed = counted(sheet.rows.length, (isPartial ? "listed " : "") + noun);
    const start = isFiltered ? `${withCommas(table.matches.length)} of ` : "";
    const unlisted = `${withCommas(sheet.total - sheet.rows.length)} more are not on this page`;
    return start + listed + (isPartial ? `; ${unlisted}` : "");
  }

  // A column's filter may be scrolled out of sight, so each one in force is named here.
  function chip(filter) {
    const onclick = () => {
      for (const input of filter.inputs) input.value = "";
      table.refresh(0);
      byId("chips").focus();
    };
    const ariaLabel = `Remove the filter: ${filter.words()}`;
    return element("button", { onclick, ariaLabel }, `${filter.words()} ×`);
  }

  function save() {
    const columns = table.columns;
    const taken = new Set(columns.filter(({ own }) => !own).map(({ name }) => name));
    const names = columns.map(({ name, own }) => (own && taken.has(name) ? `${name} (data)` : name));
    const lines = table.matches.map((row) => columns.map(({ index }) => row.cells[index]));
    saveCsv(`${isPartial ? "listed" : "filtered"}-${noun}s.csv`, [names, ...lines]);
  }

  table.addEventListener("draw", () => {
    const active = table.filters.filter((filter) => filter.test());
    byId("chips").replaceChildren(...active.map(chip));
    byId("count").value = count(active.length > 0);
    byId("export").textContent = `Export ${counted(table.matches.length, noun)} as CSV`;
    byId("export").disabled = !table.matches.length;
    const { column, direction } = table.order;
    for (const end of ends) end.ariaPressed = column === value && direction === +end.dataset.direction;
  });
  for (const end of ends) end.onclick = () => table.sort(value, +end.dataset.direction);
  byId("export").onclick = save;
  if (sheet.ranked) table.sort(value, 1);
  else table.refresh();
}
