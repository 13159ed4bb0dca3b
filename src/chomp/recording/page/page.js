// What ties the panels together: the chosen plane and cell, and the keys.

function select(cell, { followed = true } = {}) {
  if (selected) selected.element.ariaSelected = null;
  selected = cell ?? null;
  $("cell-name").textContent = cell ? title(cell) : plane.cells.length ? "All cells are hidden" : "No cells were found";
  for (const id of ["cell-facts", "cell-buttons", "close-ups"]) $(id).hidden = !cell;
  $("cell-plots").style.visibility = cell && !cell.added ? "" : "hidden";
  if (cell) {
    cell.element.ariaSelected = true;
    scrollToRow(cell.element);
    $("cell-facts").textContent = describeCell(cell);
    $("reject").textContent = cell.added ? "Remove" : cell.rejected ? "Restore" : "Reject";
    if (followed) follow(cell);
    drawCloseUps();
  }
  drawField();
  drawPlots();
}

// Select a cell that was clicked, and return a function that goes back to the one before.
function selectForNow(cell, { followed = false } = {}) {
  const [before, place] = [selected, { ...camera }];
  if (cell) select(cell, { followed });
  return () => {
    Object.assign(camera, place);
    select(before, { followed: false });
  };
}

function describeCell(cell) {
  if (cell.added) return "gets its outline and its trace when you save and run again";
  const facts = [kind(cell), counted(cell.n_pixels, "pixel"), counted(cell.n_events, "event"), `S/N ${fixed(cell.snr, 1)}`];
  return [...facts, plane.remarks[cell.index]].filter(Boolean).join(" · ");
}

function step(by) {
  const cells = shownCells();
  if (cells.length) select(cells.at((cells.indexOf(selected) + by) % cells.length));
}

// List the cells again. If the selected one has gone from the list, move on to the next.
function refresh() {
  listCells();
  const next = plane.cells.slice(Math.max(0, plane.cells.indexOf(selected))).find(isShown) ?? shownCells().at(-1);
  select(next, { followed: next !== selected });
}

function press(group, index) {
  [...group.children].forEach((button, n) => (button.ariaPressed = n === index));
}

function addTabs(group, names, show) {
  group.replaceChildren();
  names.forEach((name, index) => (add(group, "button", name).onclick = () => show(index)));
}

function showPlane(index) {
  plane = planes[index];
  press($("planes"), index);
  for (const [id, text] of Object.entries(plane.notes)) $(id).textContent = text;
  $("basis").replaceChildren();
  $("basis-panel").hidden = !plane.basis.length;
  plane.basis.forEach((atom, n) => {
    const figure = add($("basis"), "figure");
    figure.append(bitmap(decode(atom.pixels), atom.width, signed));
    add(figure, "figcaption", `atom ${n}`);
  });
  listMotion();
  loadClip();
  shownImage = Math.min(shownImage, plane.images.length - 1);
  addTabs($("images"), plane.images.map(({ name }) => name), showImage);
  refresh();
  showImage(shownImage);
}

function listFacts(list, facts) {
  for (const [name, value] of Object.entries(facts)) {
    const item = add(list, "div");
    add(item, "dt", name);
    add(item, "dd", value);
  }
}

const KEYS = {
  arrowleft: () => step(-1),
  arrowright: () => step(1),
  x: () => toggleRejected(selected),
  a: () => setAdding(!isAdding()),
  escape: () => setAdding(false),
  i: () => showImage((shownImage + 1) % plane.images.length),
  p: () => showPlane((planes.indexOf(plane) + 1) % planes.length),
};

$("name").textContent = data.name;
document.title = `Cells of ${data.name}`;
listFacts($("facts"), data.facts);
listFacts($("run"), data.run);
for (const warning of data.warnings) {
  const item = add($("warnings"), "li");
  warning.split("`").forEach((words, n) => add(item, n % 2 ? "code" : "span", words));
}
$("warnings").hidden = !data.warnings.length;
$("confidence").textContent = data.confidence;
addTabs($("planes"), planes.map(({ number, cells }) => `Plane ${number} · ${counted(cells.length, "cell")}`), showPlane);
$("planes").hidden = $("plane-key").hidden = planes.length < 2;
$("trial-key").hidden = !data.trials.length;
setUpField();
document.querySelectorAll(".plot").forEach(setUpPlot);
setUpTable();
setUpCuration();
setUpClip();
for (const box of document.querySelectorAll("[id^=show-]")) box.onchange = refresh;
$("previous").onclick = KEYS.arrowleft;
$("next").onclick = KEYS.arrowright;
onkeydown = (event) => {
  const isForPage = !(event.altKey || event.ctrlKey || event.metaKey || event.target === $("clip-slider"));
  if (isForPage) KEYS[event.key.toLowerCase()]?.();
};
onresize = () => {
  drawField();
  showFrames(view.first, view.last);
};
showPlane(0);
