// The page's state and panels. `contents.py` describes the data.

const data = JSON.parse($("data").textContent);
const [nRows, nColumns] = data.field_shape;
const table = Object.fromEntries(
  Object.entries(data.cells).map(([name, text]) => [name, decode(text, Float32Array)]),
);
const nCells = table.row.length;
const images = data.images.map((image) => bitmap(decode(image.pixels), image.width, greys));
const levels = Object.fromEntries(Object.entries(data.series).map(([name, text]) => [name, decode(text)]));
const events = Object.fromEntries(
  Object.entries(data.events).map(([name, text]) => [name, decode(text, Float32Array)]),
);
const motion = data.motion.ranges.map((text) => decode(text, Float32Array));
const outlines = traceOutlines();
const nBins = Math.ceil(data.n_frames / data.bin);
const MISSING = 255;

const view = { first: 0, last: data.n_frames - 1, rate: data.frame_rate, brush: null };
const camera = { zoom: 1, row: nRows / 2, column: nColumns / 2 };
const order = Array.from({ length: nCells }, (_, cell) => cell);
const rows = [];
let selected = -1;
let shownImage = 0;
let rasterImage = null;

function traceOutlines() {
  const spans = decode(data.spans, Int32Array);
  let next = 0;
  return Array.from(table.n_spans, (count) => {
    const [left, right] = [[], []];
    for (let n = 0; n < count; n++, next += 3) {
      const [row, first, last] = spans.subarray(next, next + 3);
      const heights = [...(n === 0 ? [0] : []), 0.5, ...(n === count - 1 ? [1] : [])];
      for (const height of heights) {
        const inset = height === 0.5 ? 0 : 0.3;
        left.push([first + inset, row + height]);
        right.unshift([last + 1 - inset, row + height]);
      }
    }
    const path = new Path2D();
    for (const [x, y] of [...left, ...right]) path.lineTo(x, y);
    path.closePath();
    return path;
  });
}

// ---- The field

const isShown = (cell) => $(table.active[cell] ? "show-active" : "show-silent").checked;
const fieldScale = () => camera.zoom * Math.min($("field").clientWidth / nColumns, $("field").clientHeight / nRows);

function drawImage(canvas, image, { row, column }, scale, cells) {
  const { pen, width, height } = surface(canvas);
  pen.transform(scale, 0, 0, scale, width / 2 - scale * column, height / 2 - scale * row);
  pen.imageSmoothingEnabled = scale < 2;
  pen.drawImage(image, 0, 0, image.width * data.image_step, image.height * data.image_step);
  const styles = [colour("sky"), colour("orange")];
  const outline = (cell, strokeStyle, pixels) =>
    Object.assign(pen, { strokeStyle, lineWidth: pixels / scale, lineJoin: "round" }).stroke(outlines[cell]);
  for (const cell of cells) outline(cell, styles[table.active[cell]], 1.2);
  return outline;
}

function drawField() {
  const outline = drawImage($("field"), images[shownImage], camera, fieldScale(), order.filter(isShown));
  if (selected < 0) return;
  outline(selected, "#000", 5);
  outline(selected, "#fff", 2.5);
}

function drawCloseUps() {
  const centre = { row: table.row[selected] + 0.5, column: table.column[selected] + 0.5 };
  for (const canvas of $("close-ups").querySelectorAll("canvas")) {
    drawImage(canvas, images[canvas.dataset.image], centre, canvas.clientWidth / (3 * data.diameter), [selected]);
  }
}

function inField({ x, y }) {
  const { clientWidth, clientHeight } = $("field");
  return {
    row: camera.row + (y - clientHeight / 2) / fieldScale(),
    column: camera.column + (x - clientWidth / 2) / fieldScale(),
  };
}

// Move the camera so that a place in the field lies under a point on the canvas.
function hold(place, point) {
  const under = inField(point);
  camera.row = clamp(camera.row + place.row - under.row, 0, nRows);
  camera.column = clamp(camera.column + place.column - under.column, 0, nColumns);
  drawField();
}

function setUpField() {
  let grabbed = null;
  const pan = (start, now, done) => {
    hold((grabbed ??= inField(start)), now);
    if (done) grabbed = null;
  };
  followPointer($("field"), pan, (point) => {
    const { row, column } = inField(point);
    const distance = (cell) => Math.hypot(table.row[cell] + 0.5 - row, table.column[cell] + 0.5 - column);
    const near = order.filter((cell) => isShown(cell) && distance(cell) < data.diameter);
    if (near.length) select(near.sort((a, b) => distance(a) - distance(b))[0]);
  });
  $("field").onwheel = (event) => {
    event.preventDefault();
    const point = { x: event.offsetX, y: event.offsetY };
    const place = inField(point);
    camera.zoom = clamp(camera.zoom * Math.exp(-event.deltaY / 400), 1, 40);
    hold(place, point);
  };
  $("field").ondblclick = () => {
    Object.assign(camera, { zoom: 1, row: nRows / 2, column: nColumns / 2 });
    drawField();
  };
  $("show-active").onchange = $("show-silent").onchange = drawField;
  data.images.forEach(({ name }, index) => (add($("images"), "button", name).onclick = () => showImage(index)));
  for (const index of [0, Math.min(2, images.length - 1)]) {
    const figure = add($("close-ups"), "figure");
    add(figure, "canvas").dataset.image = index;
    add(figure, "figcaption", data.images[index].name);
  }
}

function showImage(index) {
  shownImage = index;
  [...$("images").children].forEach((button, n) => button.setAttribute("aria-pressed", n === index));
  $("image-note").textContent = data.images[index].note;
  drawField();
}

// ---- Plots against time

function series(name, low, high) {
  const bytes = levels[name].subarray(selected * nBins, (selected + 1) * nBins);
  return Float32Array.from(bytes, (level) => (level === MISSING ? NaN : low + ((high - low) * level) / (MISSING - 1)));
}

function drawCell() {
  const [low, high, tallest] = [table.low[selected], table.high[selected], table.tallest[selected]];
  const [dffLow, dffHigh, lower, upper, denoised] = ["dff_low", "dff_high", "lower", "upper", "denoised"].map(
    (name) => series(name, low, high),
  );
  const trace = new Plot($("trace"), view, { low, high, label: "ΔF/F", timeAxis: false });
  trace.line(dffLow, dffHigh, data.bin, colour("grey"));
  trace.band(lower, upper, data.bin, "#0072b244");
  trace.line(denoised, denoised, data.bin, colour("blue"), 1.3);

  const own = [...events.cell.keys()].filter((n) => events.cell[n] === selected);
  const top = own.reduce((most, n) => Math.max(most, events.amplitude_upper[n]), tallest);
  const plot = new Plot($("spikes"), view, { low: 0, high: 1.05 * top || 1, label: "spikes" });
  const spikes = series("spikes", 0, tallest);
  const [grey, vermilion] = [colour("grey"), colour("vermilion")];
  for (const [x, , height] of plot.columns(spikes, spikes, data.bin)) plot.stem(x, 0, height, grey);
  for (const n of own) {
    const x = plot.x(events.frame[n]);
    plot.stem(x, events.amplitude_lower[n], events.amplitude_upper[n], vermilion);
    plot.pen.beginPath();
    plot.pen.arc(x, plot.y(events.amplitude[n]), 2, 0, 2 * Math.PI);
    plot.pen.fill();
  }
}

// Reduce the visible bins to the screen's pixels by their mean, and stretch it over the shades.
function renderRaster(width, height) {
  const first = Math.floor(view.first / data.bin);
  const count = Math.min(nBins, Math.floor(view.last / data.bin) + 1) - first;
  [width, height] = [Math.min(count, Math.ceil(width)), Math.min(nCells, height)];
  const [sums, counts] = [new Float32Array(width * height), new Float32Array(width * height)];
  order.forEach((cell, place) => {
    const line = width * Math.floor((place * height) / nCells);
    const rest = table.rest[cell];
    for (let bin = 0; bin < count; bin++) {
      const level = levels.denoised[cell * nBins + first + bin];
      if (level === MISSING) continue;
      const pixel = line + Math.floor((bin * width) / count);
      sums[pixel] += (level - rest) / (MISSING - rest);
      counts[pixel]++;
    }
  });
  const means = sums.map((sum, pixel) => sum / (counts[pixel] || 1));
  const darkest = means.reduce((most, mean) => Math.max(most, mean), 0.2);
  const bytes = Uint8ClampedArray.from(means, (mean) => (255 * mean) / darkest);
  return { image: bitmap(bytes, width, blues), start: first * data.bin - 0.5, stop: (first + count) * data.bin - 0.5 };
}

function drawRaster() {
  const plot = new Plot($("raster"), view, { low: 0, high: nCells, label: `${nCells} cells`, grid: false });
  const { image, start, stop } = (rasterImage ??= renderRaster(plot.width, plot.height));
  Object.assign(plot.pen, { imageSmoothingEnabled: false, globalCompositeOperation: "multiply" });
  plot.pen.drawImage(image, plot.x(start), MARGIN.top, plot.x(stop) - plot.x(start), plot.height);
  plot.pen.fillStyle = "#e69f0066";
  plot.pen.fillRect(0, plot.y(nCells - order.indexOf(selected)), 1e4, Math.max(2, plot.height / nCells));
}

function drawMotion() {
  const [downLow, downHigh, rightLow, rightHigh, matchLow, matchHigh] = motion;
  const { bin, reach } = data.motion;
  const shifts = new Plot($("motion"), view, { low: -reach, high: reach, label: "shift (px)", timeAxis: false });
  shifts.line(downLow, downHigh, bin, "#0072b2cc");
  shifts.line(rightLow, rightHigh, bin, "#d55e00aa");
  new Plot($("match"), view, { low: 0, high: 1, label: "correlation" }).line(matchLow, matchHigh, bin, colour("muted"));
}

function drawPlots() {
  if (nCells) drawCell(), drawRaster();
  drawMotion();
}

function showFrames(first, last) {
  Object.assign(view, { first, last, brush: null });
  rasterImage = null;
  drawPlots();
}

function setUpPlots() {
  for (const canvas of document.querySelectorAll(".plot")) {
    const frameAt = ({ x }) => {
      const share = (x - MARGIN.left) / (canvas.clientWidth - MARGIN.left - MARGIN.right);
      return view.first + clamp(share, 0, 1) * (view.last - view.first);
    };
    const brush = (start, now, done) => {
      const [first, last] = [frameAt(start), frameAt(now)].sort((a, b) => a - b);
      if (done && last - first >= 4) return showFrames(first, last);
      view.brush = done ? null : [first, last];
      drawPlots();
    };
    const pickRow = ({ y }) => {
      const share = (y - MARGIN.top) / (canvas.clientHeight - MARGIN.top - MARGIN.bottom);
      select(order[clamp(Math.floor(share * nCells), 0, nCells - 1)]);
    };
    followPointer(canvas, brush, canvas === $("raster") ? pickRow : null);
    canvas.ondblclick = () => showFrames(0, data.n_frames - 1);
  }
}

// ---- The table

const kind = (cell) => (table.active[cell] ? "active" : "silent");
const fixed = (value, digits) => (Number.isFinite(value) ? value.toFixed(digits) : "–");

function setUpTable() {
  const columns = [
    ["cell", [...order], 0],
    ["row", table.row, 1],
    ["column", table.column, 1],
    ["kind", table.active],
    ["score", table.score, 1],
    ["events", table.n_events, 0],
    ["peak ΔF/F", table.peak, 2],
  ];
  const [head, body] = [document.querySelector("thead tr"), document.querySelector("tbody")];
  for (const cell of order) {
    rows.push(add(body, "tr"));
    rows[cell].onclick = () => select(cell);
    for (const [name, values, digits] of columns) {
      add(rows[cell], "td", name === "kind" ? kind(cell) : fixed(values[cell], digits));
    }
  }
  for (const [name, values] of columns) {
    const heading = add(head, "th");
    add(heading, "button", name).onclick = () => {
      const sign = heading.getAttribute("aria-sort") === "descending" ? 1 : -1;
      for (const other of head.children) other.removeAttribute("aria-sort");
      heading.setAttribute("aria-sort", sign > 0 ? "ascending" : "descending");
      order.sort((a, b) => sign * (values[a] - values[b]) || a - b);
      for (const cell of order) body.append(rows[cell]);
      rasterImage = null;
      select(order[0]);
    };
  }
}

function select(cell) {
  rows[selected]?.removeAttribute("aria-selected");
  selected = cell;
  rows[cell].setAttribute("aria-selected", true);
  const top = rows[cell].offsetTop;
  $("list").scrollTop = clamp($("list").scrollTop, top + 48 - $("list").clientHeight, top - 48);
  $("cell-name").textContent = `Cell ${cell}`;
  $("cell-facts").textContent =
    `${kind(cell)} · row ${fixed(table.row[cell], 1)}, column ${fixed(table.column[cell], 1)} · ` +
    `${table.n_pixels[cell]} pixels · ${table.n_events[cell]} events ${data.remarks[cell] ?? ""}`;
  drawField();
  drawCloseUps();
  drawPlots();
  document.body.dataset.drawn = cell;
}

function step(by) {
  if (nCells) select(order[(order.indexOf(selected) + by + nCells) % nCells]);
}

// ---- Start

function listFacts(list, facts) {
  for (const [name, value] of Object.entries(facts)) {
    const item = add(list, "div");
    add(item, "dt", name);
    add(item, "dd", value);
  }
}

$("name").textContent = data.name;
document.title = `Cells of ${data.name}`;
listFacts($("facts"), data.facts);
listFacts($("run"), data.run);
for (const [id, text] of Object.entries(data.notes)) $(id).textContent = text;
data.basis.forEach((atom, index) => {
  const figure = add($("basis"), "figure");
  figure.append(bitmap(decode(atom.pixels), atom.width, signed));
  add(figure, "figcaption", `atom ${index}`);
});
for (const part of document.querySelectorAll("#list-panel, #raster-panel, #cell-panel :is(canvas, p, button)")) {
  part.hidden = !nCells;
}
setUpField();
setUpPlots();
setUpTable();
showImage(0);
$("previous").onclick = () => step(-1);
$("next").onclick = () => step(1);
onkeydown = (event) => {
  const by = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
  if (by && !event.altKey) step(by);
};
onresize = () => {
  drawField();
  showFrames(view.first, view.last);
};
if (nCells) select(0);
else drawPlots();
