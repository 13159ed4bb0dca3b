// Rejecting and adding cells, and saving the file that `--rois` takes (see `io/regions.py`).

const CURATED_FILE = "curated.json";
const allCells = () => planes.flatMap(({ cells }) => cells);
const isAdding = () => $("add").ariaPressed === "true";
let unsaved = false;

function setAdding(adding) {
  $("add").ariaPressed = adding;
  $("field").classList.toggle("adding", adding);
}

function countChanges() {
  const [nRejected, nAdded] = ["rejected", "added"].map((key) => allCells().filter((cell) => cell[key]).length);
  unsaved = nRejected + nAdded > 0;
  $("changes").textContent = unsaved ? `${nRejected} rejected, ${nAdded} added; not saved` : "No changes";
  $("rerun").hidden = true;
}

// Add a cell where the user clicked, and return a function that takes it away again.
function addCell({ row, column }) {
  if (row < 0 || row >= plane.nRows || column < 0 || column >= plane.nColumns) return null;
  const names = new Set(allCells().map(({ name }) => name));
  let number = 1;
  while (names.has(`added-${number}`)) number++;
  const outline = new Path2D();
  outline.ellipse(column, row, plane.cell_size[1] / 2, plane.cell_size[0] / 2, 0, 0, 2 * Math.PI);
  const cell = { name: `added-${number}`, added: true, row: row - 0.5, column: column - 0.5, outline };
  const before = selected;
  plane.cells.push(cell);
  countChanges();
  listCells();
  select(cell, { followed: false });
  return () => {
    toggleRejected(cell);
    select(before, { followed: false });
  };
}

function toggleRejected(cell) {
  if (!cell) return;
  if (cell.added) plane.cells.splice(plane.cells.indexOf(cell), 1);
  else cell.rejected = !cell.rejected;
  fillRow(cell);
  countChanges();
  // Listing thousands of cells again takes a second, so a row that stays is left where it is.
  if (cell.added || !isShown(cell)) refresh();
  else select(cell, { followed: false });
}

// The cells that stay keep their order, and all that makes them what they are.
function curatedRegions() {
  return planes.flatMap(({ cells, number, nColumns }) => {
    const entry = (cell) => ({ name: cell.name, plane: number ?? undefined, location: [cell.row, cell.column] });
    const kept = cells.filter((cell) => !cell.added && !cell.rejected).sort((a, b) => a.index - b.index);
    const added = cells.filter((cell) => cell.added).sort((a, b) => textOrder.compare(a.name, b.name));
    const whole = (cell) => ({
      ...entry(cell),
      score: cell.score,
      coordinates: Array.from(cell.pixels, (pixel) => [Math.floor(pixel / nColumns), pixel % nColumns]),
      weights: Array.from(cell.weights, (weight) => +weight.toPrecision(9)), // exact for float32
    });
    return [...kept.map(whole), ...added.map(entry)];
  });
}

function save() {
  const text = `[\n${curatedRegions().map((entry) => JSON.stringify(entry)).join(",\n")}\n]\n`;
  const href = URL.createObjectURL(new Blob([text], { type: "application/json" }));
  Object.assign(document.createElement("a"), { href, download: CURATED_FILE }).click();
  unsaved = false;
  $("changes").textContent = $("changes").textContent.replace("not saved", "saved");
  $("rerun").hidden = false;
}

function setUpCuration() {
  $("reject").onclick = () => toggleRejected(selected);
  $("add").onclick = () => setAdding(!isAdding());
  $("save").onclick = save;
  for (const element of document.querySelectorAll(".curated-file")) element.textContent = CURATED_FILE;
  onbeforeunload = (event) => {
    if (unsaved) event.preventDefault();
  };
}
