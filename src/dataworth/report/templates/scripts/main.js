// Puts the parts together.
connectFigures();
if (byId("sheet")) {
  const { noun, review: changes, categories, ...sheet } = JSON.parse(byId("sheet").textContent);
  const rows = sheet.rows.map((cells, place) => ({ cells, place, picture: sheet.pictures[place] }));
  const columns = sheet.names.map((name, index) => {
    const own = index >= sheet.names.length - sheet.own;
    return { name, index, own, isCategory: !own && categories.includes(name) };
  });
  const key = columns.find(({ name, own }) => name === "id" && !own) ?? columns[0];
  const review = changes && new Review(changes, sheet, rows);
  const others = [...columns.filter((column) => column !== key), ...(review ? [review.column] : [])];
  const table = new Table([{ ...key, pin: "left" }, ...others], rows);
  review?.connect(table);
  connectViewer(table, noun);
  connectToolbar(table, sheet, noun);
}
