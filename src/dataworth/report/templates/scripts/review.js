// Accepting and rejecting changes, and the file that `clean.py apply=FILE` carries out.
const DECISION_WORDS = { [ACCEPTED]: "accepted", [REJECTED]: "rejected", [UNDECIDED]: "undecided" };

class Review {
  // `review` is described in report/review.py.
  constructor(review, sheet, rows) {
    Object.assign(this, { review, sheet, rows });
    this.decisions = new Decisions(review.digest, rows.length + 1);
    this.column = {
      name: "decision",
      index: sheet.names.length,
      pin: "right",
      isCategory: true,
      choices: Object.values(DECISION_WORDS),
      cell: (row) => [
        this.toggle(row, ACCEPTED, "Accept", "✓"),
        this.toggle(row, REJECTED, "Reject", "✕"),
      ],
    };
    this.fillColumn();
    for (const row of rows) {
      const [, action, label, newLabel] = this.savedCells(row).map(shortText);
      row.caption = action === "drop" ? `drop (${label})` : `${label} → ${newLabel}`;
    }
  }

  get acceptsUnlisted() {
    return this.decisions.letters.at(-1) === ACCEPTED;
  }

  letterOf(row) {
    return this.decisions.letters[row.place];
  }

  savedCells(row) {
    return this.review.names.map((name) => row.cells[this.sheet.names.indexOf(name)]);
  }

  fillColumn() {
    for (const row of this.rows) row.cells[this.column.index] = DECISION_WORDS[this.letterOf(row)];
  }

  toggle(row, letter, verb, sign) {
    const ariaPressed = this.letterOf(row) === letter;
    const onclick = () => this.decisions.set([row.place], ariaPressed ? UNDECIDED : letter);
    const ariaLabel = `${verb} ${row.cells[0]}`;
    const className = verb.toLowerCase();
    return element("button", { className, title: verb, ariaLabel, ariaPressed, onclick }, sign);
  }

  connect(table) {
    this.table = table;
    table.addEventListener("draw", () => this.draw());
    this.decisions.addEventListener("change", () => {
      this.fillColumn();
      table.refresh();
    });
    for (const [verb, letter] of [["accept", ACCEPTED], ["reject", REJECTED]]) {
      byId(`${verb}-all`).onclick = () => this.decideMatches(letter);
      byId(`${verb}-one`).onclick = () => this.decideCurrent(letter);
    }
    for (const area of [table.body, viewer]) area.addEventListener("keydown", (event) => this.onKey(event));
    byId("undo").onclick = () => this.decisions.undo();
    byId("save").onclick = () => this.save();
    byId("unlisted")?.addEventListener("change", ({ target }) => {
      this.decisions.set([this.rows.length], target.checked ? ACCEPTED : UNDECIDED);
    });
  }

  onKey(event) {
    if (viewer.open && byId("viewer-steps").hidden) return; // it shows something else
    const letter = { a: ACCEPTED, r: REJECTED, u: UNDECIDED }[shortcutOf(event)];
    if (letter) this.decideCurrent(letter);
  }

  // Then on to the next row, which is already at the cursor if this one has left the filter.
  decideCurrent(letter) {
    const row = this.table.current;
    this.decisions.set([row.place], letter);
    if (letter !== UNDECIDED && this.table.current === row) this.table.moveTo(this.table.cursor + 1);
  }

  // Opposite decisions are only overwritten if the reviewer says so.
  decideMatches(letter) {
    const [rows, opposite] = [this.table.matches, letter === ACCEPTED ? REJECTED : ACCEPTED];
    const free = rows.filter((row) => this.letterOf(row) !== opposite);
    const decide = (chosen) => this.decisions.set(chosen.map((row) => row.place), letter);
    if (free.length === rows.length) return decide(rows);
    const some = `${withCommas(rows.length - free.length)} of these ${counted(rows.length, "change")}`;
    byId("conflict-text").textContent = `You have already ${DECISION_WORDS[opposite]} ${some}.`;
    byId("keep-decisions").onclick = () => decide(free);
    byId("overwrite").onclick = () => decide(rows);
    byId("conflict").showModal();
  }

  draw() {
    const { table, decisions } = this;
    const tally = Object.entries(DECISION_WORDS).map(([letter, word]) => {
      return `${withCommas(this.rows.filter((row) => this.letterOf(row) === letter).length)} ${word}`;
    });
    if (this.acceptsUnlisted) tally.push(`${withCommas(this.review.unlisted.length)} accepted unseen`);
    byId("tally").value = tally.join(", ");
    byId("unsaved").hidden = !decisions.isUnsaved;
    byId("undo").disabled = !decisions.history.length;
    if (byId("unlisted")) byId("unlisted").checked = this.acceptsUnlisted;
    if (decisions.isUnsaved) byId("apply").hidden = true; // it names a file that is out of date
    for (const [verb, letter] of [["Accept", ACCEPTED], ["Reject", REJECTED]]) {
      const [all, one] = ["all", "one"].map((which) => byId(`${verb.toLowerCase()}-${which}`));
      all.textContent = `${verb} these ${withCommas(table.matches.length)}`;
      all.disabled = !table.matches.length;
      one.ariaPressed = Boolean(table.current) && this.letterOf(table.current) === letter;
    }
  }

  // `accept` is first and `rank` is a number, so that no line reads as a total or as units.
  save() {
    const answers = { [ACCEPTED]: "yes", [REJECTED]: "no", [UNDECIDED]: "" };
    const listed = this.rows.map((row) => [answers[this.letterOf(row)], ...this.savedCells(row)]);
    const unlisted = (this.acceptsUnlisted ? this.review.unlisted : []).map((cells, place) => {
      return ["yes", ...cells, "accepted unseen", this.rows.length + place + 1];
    });
    // Under one name, a browser would keep the first file and rename the later ones.
    const file = `reviewed-${new Date().toISOString().slice(0, 19).replace(/[-:]/g, "")}.csv`;
    // `apply` ignores outer spaces, but not those behind the apostrophe that guards a formula.
    const trimmed = [...listed, ...unlisted].map((cells) => cells.map((cell) => exactText(cell).trim()));
    saveCsv(file, [["accept", ...this.review.names], ...trimmed]);
    this.decisions.markSaved();
    const count = listed.filter(([answer]) => answer === "yes").length + unlisted.length;
    byId("apply-count").textContent = counted(count, "accepted change");
    for (const name of document.querySelectorAll(".saved-file")) name.textContent = file;
    byId("apply").hidden = false;
  }
}
