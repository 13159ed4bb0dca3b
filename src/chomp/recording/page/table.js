// The table of cells, whose order is also that of the raster and of the arrow keys.

const COLUMNS = [
  { heading: "cell", value: (cell) => cell.number, text: (value) => fixed(value, 0), rising: true },
  { heading: "name", value: (cell) => cell.name, text: String, rising: true },
  { heading: "row", value: (cell) => cell.row, text: (value) => fixed(value, 1), rising: true },
  { heading: "column", value: (cell) => cell.column, text: (value) => fixed(value, 1), rising: true },
  { heading: "kind", value: kind, text: String, rising: true },
  { heading: "score", value: (cell) => cell.score, text: (value) => fixed(value, 1) },
  { heading: "S/N", value: (cell) => cell.snr, text: (value) => fixed(value, 1) },
  { heading: "events", value: (cell) => cell.n_events, text: (value) => fixed(value, 0) },
  { heading: "peak ΔF/F", value: (cell) => cell.peak, text: digits },
].filter(({ heading }) => heading !== "name" || planes.some(({ cells }) => cells.some(hasOwnName)));
const sorting = { column: COLUMNS[0], rising: true };
const textOrder = new Intl.Collator("en", { numeric: true });

// Cells with no value go last, whichever way the table is sorted.
function compareCells(a, b) {
  const [first, second] = [a, b].map(sorting.column.value);
  const sign = sorting.rising ? 1 : -1;
  if (typeof first === "string") return sign * textOrder.compare(first, second);
  return isNaN(first) - isNaN(second) || sign * (first - second) || a.number - b.number || 0;
}

function fillRow(cell) {
  cell.element ??= Object.assign(document.createElement("tr"), { onclick: () => select(cell) });
  cell.element.className = kind(cell);
  cell.element.replaceChildren();
  for (const { value, text } of COLUMNS) add(cell.element, "td", text(value(cell)));
  return cell.element;
}

function listCells() {
  plane.cells.sort(compareCells);
  $("rows").replaceChildren();
  for (const cell of shownCells()) $("rows").append(cell.element ?? fillRow(cell));
  COLUMNS.forEach((column, n) => {
    const direction = sorting.rising ? "ascending" : "descending";
    $("headings").children[n].ariaSort = column === sorting.column ? direction : null;
  });
  rasterImage = null;
}

function scrollToRow({ offsetTop, offsetHeight }) {
  const margin = 2 * offsetHeight; // the headings, and one row
  $("list").scrollTop = clamp($("list").scrollTop, offsetTop + margin - $("list").clientHeight, offsetTop - margin);
}

function setUpTable() {
  for (const column of COLUMNS) {
    add(add($("headings"), "th"), "button", column.heading).onclick = () => {
      Object.assign(sorting, { column, rising: column === sorting.column ? !sorting.rising : !!column.rising });
      listCells();
      select(selected, { followed: false });
    };
  }
}
