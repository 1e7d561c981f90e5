const table = /** @type {HTMLTableElement} */ (document.getElementById("grades"));
const search = /** @type {HTMLInputElement} */ (document.getElementById("find"));
const headings = [...table.rows[0].cells];
const rows = [...table.tBodies[0].rows];
const words = new Intl.Collator(undefined, { numeric: true });

headings.forEach((heading, column) => {
  heading.addEventListener("click", () => {
    const sign = heading.getAttribute("aria-sort") === "ascending" ? -1 : 1;
    /** @type {(a: string, b: string) => number} */
    const compare = heading.classList.contains("number") ? (a, b) => Number(a) - Number(b) : words.compare;
    for (const other of headings) other.removeAttribute("aria-sort");
    heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
    rows.sort((one, other) => {
      const [a, b] = [one, other].map(row => row.cells[column].textContent);
      // An empty cell is undecided, not zero, so it goes last either way.
      return Number(a === "") - Number(b === "") || sign * compare(a, b);
    });
    table.tBodies[0].append(...rows);
  });
});

search.addEventListener("input", () => {
  const wanted = search.value.trim().toLowerCase();
  for (const row of rows) {
    row.hidden = ![...row.cells].slice(0, 3).some(cell => cell.textContent.toLowerCase().includes(wanted));
  }
});
