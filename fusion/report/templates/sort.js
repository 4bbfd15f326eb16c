// A heading of a sortable table orders its rows. Cells without a value come last.
for (const table of document.querySelectorAll("table.sortable")) {
  const headings = [...table.tHead.rows[0].cells], body = table.tBodies[0];
  headings.forEach((heading, column) => {
    const button = document.createElement("button");
    button.append(...heading.childNodes);
    heading.append(button);
    heading.addEventListener("click", () => {
      const sign = heading.ariaSort === "ascending" ? -1 : 1;
      const order = (one, other) => {
        const a = one.cells[column], b = other.cells[column];
        if (!("value" in a.dataset)) {
          return sign * a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
        }
        const x = parseFloat(a.dataset.value), y = parseFloat(b.dataset.value);
        return isNaN(x) - isNaN(y) || sign * (x - y) || 0;
      };
      body.append(...[...body.rows].sort(order));
      for (const each of headings) each.ariaSort = null;
      heading.ariaSort = sign > 0 ? "ascending" : "descending";
    });
  });
}
