// A filter has `inputs`, `words()` that say what it asks for, `test()` that gives its predicate on
// rows or null while it is off, and perhaps `recount(rows)`.
const FEW_CHOICES = 12;
const MAX_CHOICES = 300;

function columnFilter(column, rows) {
  const cellOf = (row) => row.cells[column.index];
  const cells = rows.map(cellOf).filter((cell) => exactText(cell) !== "");
  const numbers = cells.map(numberIn).filter((number) => !Number.isNaN(number));
  const numeric = numbers.length > 0.9 * cells.length; // a few may be marks such as "?"
  const distinct = new Set(cells).size;
  const isCategory = numeric
    ? distinct <= Math.min(FEW_CHOICES, cells.length / 2) && numbers.every(Number.isInteger)
    : distinct <= Math.max(FEW_CHOICES, Math.min(MAX_CHOICES, cells.length / 2));
  if (column.isCategory || isCategory) {
    const choices = column.choices ?? sortedBy([...new Set(rows.map(cellOf).map(exactText))], String);
    return { ...choiceFilter(column.name, cellOf, choices), numeric };
  }
  if (numeric) return rangeFilter(column.name, cellOf);
  const input = element("input", { type: "search", placeholder: "search" });
  input.ariaLabel = `Search ${column.name}`;
  return textFilter(column.name, (row) => exactText(cellOf(row)), input);
}

function choiceFilter(name, cellOf, choices) {
  const options = choices.map((_, place) => element("option", { value: place }));
  const all = element("option", { value: "" }, "all");
  const select = element("select", { ariaLabel: `Filter ${name}` }, all, ...options);
  const spelt = (choice) => (choice.length > 60 ? choice.slice(0, 60) + "…" : choice || "(empty)");
  return {
    inputs: [select],
    words: () => `${name} is ${spelt(choices[select.value])}`,
    test() {
      const choice = choices[select.value];
      return choice === undefined ? null : (row) => exactText(cellOf(row)) === choice;
    },
    recount(rows) {
      const counts = new Map(choices.map((choice) => [choice, 0]));
      for (const text of rows.map(cellOf).map(exactText)) counts.set(text, counts.get(text) + 1);
      choices.forEach((choice, place) => {
        options[place].textContent = `${spelt(choice)} (${withCommas(counts.get(choice))})`;
      });
    },
  };
}

function rangeFilter(name, cellOf) {
  const inputs = ["min", "max"].map((end) =>
    element("input", { type: "number", step: "any", placeholder: end, ariaLabel: `${name} ${end}` }),
  );
  const [low, high] = inputs;
  return {
    inputs,
    numeric: true,
    words: () => (low.value && `${low.value} ≤ `) + name + (high.value && ` ≤ ${high.value}`),
    test() {
      if (!low.value && !high.value) return null;
      const [min, max] = [Number(low.value || -Infinity), Number(high.value || Infinity)];
      return (row) => numberIn(cellOf(row)) >= min && numberIn(cellOf(row)) <= max;
    },
  };
}

function textFilter(name, textOf, input) {
  return {
    inputs: [input],
    words: () => `${name} has “${input.value.trim()}”`,
    test() {
      const patterns = input.value.split(/\s+/).filter(Boolean).map(wordStart);
      return patterns.length ? (row) => patterns.every((word) => word.test(textOf(row))) : null;
    },
  };
}

// "male" is not in "Female", nor 12 in 512. Scripts without capitals may have no spaces to go by.
function wordStart(word) {
  const before = /^\p{LC}/u.test(word) ? "(?<!\\p{LC})" : /^\d/.test(word) ? "(?<!\\d)" : "";
  return new RegExp(before + word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&"), "iu");
}

// The rows that pass every filter. A choice is counted among those that pass all the others.
function applyFilters(filters, rows) {
  const tests = filters.map((filter) => filter.test());
  const passing = (active) => rows.filter((row) => active.every((test) => !test || test(row)));
  const matches = passing(tests);
  filters.forEach((filter, place) => {
    const others = tests.filter((_, other) => other !== place);
    filter.recount?.(tests[place] ? passing(others) : matches);
  });
  return matches;
}
