// The main table: sorted, filtered, and drawn a page at a time around a cursor. It sends "draw"
// after each change, and "open" for the row at the cursor.
const PAGE_ROWS = 100;

class Table extends EventTarget {
  cursor = 0; // a place in `matches`
  order = {};

  // A column has a `name` and the `index` of its cells, and may draw them itself with `cell(row)`.
  constructor(columns, rows) {
    super();
    Object.assign(this, { columns, rows, sorted: rows, body: byId("rows").tBodies[0] });
    const rowText = (row) => columns.map(({ index }) => shortText(row.cells[index])).join("\n");
    const filters = columns.map((column) => columnFilter(column, rows));
    this.filters = [textFilter("row", rowText, byId("search")), ...filters];
    for (const input of this.filters.flatMap((filter) => filter.inputs)) {
      input.oninput = () => this.refresh(0);
    }
    this.headings = columns.map((column, place) => this.heading(column, filters[place].numeric));
    const controls = filters.map(({ inputs }, place) =>
      element("td", { className: columns[place].pin ?? "" }, element("div", {}, ...inputs)),
    );
    const head = [element("tr", {}, ...this.headings), element("tr", {}, ...controls)];
    byId("rows").tHead.replaceChildren(...head);
    this.body.onkeydown = (event) => this.onKey(event);
    this.body.addEventListener("focusin", (event) => this.pointAt(event.target.closest("tr")));
    this.body.onclick = (event) => this.onClick(event);
    byId("earlier").onclick = () => this.refresh(this.first - PAGE_ROWS);
    byId("later").onclick = () => this.refresh(this.first + PAGE_ROWS);
  }

  get current() {
    return this.matches[this.cursor];
  }

  get first() {
    return this.cursor - (this.cursor % PAGE_ROWS);
  }

  heading(column, isNumber) {
    const onclick = () => this.sort(column, this.order.column === column ? -this.order.direction : 1);
    const className = `${column.own ? "own" : ""} ${column.pin ?? (isNumber ? "number" : "")}`;
    return element("th", { scope: "col", className }, element("button", { onclick }, column.name));
  }

  sort(column, direction) {
    this.order = { column, direction };
    this.sorted = sortedBy(this.rows, (row) => row.cells[column.index], direction);
    for (const heading of this.headings) heading.removeAttribute("aria-sort");
    const heading = this.headings[this.columns.indexOf(column)];
    heading.ariaSort = direction > 0 ? "ascending" : "descending";
    this.refresh(0);
  }

  // Without a `cursor`, the table stays where it is.
  refresh(cursor) {
    this.matches = applyFilters(this.filters, this.sorted);
    this.moveTo(cursor ?? this.cursor);
    if (cursor !== undefined) byId("rows").parentNode.scrollTop = 0;
  }

  moveTo(cursor) {
    const hadFocus = this.body.contains(document.activeElement);
    this.cursor = Math.max(0, Math.min(cursor, this.matches.length - 1));
    const [first, page] = [this.first, this.matches.slice(this.first, this.first + PAGE_ROWS)];
    this.body.replaceChildren(...page.map((row) => this.line(row)));
    this.pointAt(this.body.rows[this.cursor - first]);
    byId("pager").hidden = this.matches.length <= PAGE_ROWS;
    byId("range").value = `${withCommas(first + 1)} to ${withCommas(first + page.length)}`;
    byId("earlier").disabled = first === 0;
    byId("later").disabled = first + PAGE_ROWS >= this.matches.length;
    if (hadFocus) this.focus();
    this.dispatchEvent(new Event("draw"));
  }

  line(row) {
    const [key, ...others] = this.columns;
    const picture = row.picture ? [element("img", { src: row.picture, alt: "" })] : [];
    const name = element("span", {}, exactText(row.cells[key.index]));
    const opener = element("button", { className: "opener" }, ...picture, name);
    if (row.caption) opener.append(element("small", {}, row.caption));
    const cells = others.map((column) => {
      if (column.cell) return element("td", { className: column.pin }, ...column.cell(row));
      const [cell, text] = [row.cells[column.index], shortText(row.cells[column.index])];
      if (text.length > 40) return element("td", { className: "long" }, element("div", {}, text));
      return element("td", { className: Number.isNaN(numberIn(cell)) ? "" : "number" }, text);
    });
    const tr = element("tr", {}, element("th", { scope: "row", className: key.pin }, opener), ...cells);
    for (const button of tr.querySelectorAll("button")) button.tabIndex = -1;
    return tr;
  }

  // Tab stops at one row only, so that it can leave the table. The arrows reach the others.
  pointAt(tr) {
    if (!tr?.isConnected) return;
    this.cursor = this.first + tr.sectionRowIndex;
    for (const button of this.body.querySelectorAll("[tabindex='0']")) button.tabIndex = -1;
    for (const button of tr.querySelectorAll("button")) button.tabIndex = 0;
  }

  focus() {
    const frame = byId("rows").parentNode;
    const scrollLeft = frame.scrollLeft; // focusing an id would scroll back to the first column
    (this.body.querySelector("[tabindex='0']") ?? byId("search")).focus();
    frame.scrollLeft = scrollLeft;
  }

  onKey(event) {
    const step = { arrowdown: 1, arrowup: -1 }[shortcutOf(event)];
    if (!step) return;
    event.preventDefault();
    this.moveTo(this.cursor + step);
  }

  onClick({ target }) {
    const selecting = !getSelection().isCollapsed && !target.closest("button");
    if (selecting || target.closest(".right") || !target.isConnected) return;
    this.pointAt(target.closest("tr"));
    this.dispatchEvent(new Event("open"));
  }
}
