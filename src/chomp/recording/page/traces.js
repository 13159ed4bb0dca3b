// The plots against time: the selected cell, all cells, and the motion.

const view = { first: 0, last: data.n_frames - 1, rate: data.frame_rate, brush: null };
const POINTER_REACH = 8; // in screen pixels
let shownEvents = [];
let rasterImage = null;

const tracedCells = () => shownCells().filter((cell) => !cell.added);
const spanAt = (spans, frame) => spans.find(({ first, last }) => first <= frame && frame <= last);

function markFrames(plot, named = false) {
  for (const gap of plane.gaps) plot.shade(gap, named);
  for (const trial of data.trials) plot.divide(trial, named);
}

function drawCell() {
  const [dffLow, dffHigh, lower, upper, denoised] = ["dff_low", "dff_high", "lower", "upper", "denoised"].map((name) =>
    plane.values(name, selected, selected.low, selected.high),
  );
  const range = visibleRange(view, data.bin, [dffLow, dffHigh, denoised]);
  const trace = new Plot($("trace"), view, { ...range, label: "ΔF/F", timeAxis: false });
  trace.line(dffLow, dffHigh, data.bin, colour("grey"));
  trace.band(lower, upper, data.bin, "#0072b244");
  trace.line(denoised, denoised, data.bin, colour("blue"), 1.3);
  markFrames(trace, true);

  const spikes = plane.values("spikes", selected, 0, selected.tallest);
  shownEvents = plane.eventsOf(selected).filter(({ frame }) => view.first <= frame && frame <= view.last);
  const tallest = visibleRange(view, data.bin, [spikes]).high;
  const top = shownEvents.reduce((most, event) => Math.max(most, 1.05 * event.amplitude_upper || 0), tallest);
  const plot = new Plot($("spikes"), view, { low: 0, high: top || selected.tallest || 1, label: "spikes" });
  markFrames(plot);
  const [grey, vermilion] = [colour("grey"), colour("vermilion")];
  for (const [x, , height] of plot.columns(spikes, spikes, data.bin)) plot.stem(x, 0, height, grey);
  for (const event of shownEvents) {
    plot.stem(plot.x(event.frame), event.amplitude_lower, event.amplitude_upper, vermilion);
    plot.dot(event.frame, event.amplitude, vermilion);
  }
}

// Reduce the visible bins to the screen's pixels by their mean, and stretch it over the shades.
function renderRaster(cells, width, height) {
  const first = Math.floor(view.first / data.bin);
  const count = Math.min(plane.nBins, Math.floor(view.last / data.bin) + 1) - first;
  [width, height] = [Math.min(count, Math.ceil(width)), Math.min(cells.length, height)];
  const [sums, counts] = [new Float32Array(width * height), new Float32Array(width * height)];
  const [levels, missing] = [plane.levels.denoised, data.missing];
  cells.forEach(({ index, rest }, place) => {
    const line = width * Math.floor((place * height) / cells.length);
    const start = index * plane.nBins + first;
    for (let bin = 0; bin < count; bin++) {
      if (levels[start + bin] === missing) continue;
      const pixel = line + Math.floor((bin * width) / count);
      sums[pixel] += (levels[start + bin] - rest) / (missing - rest);
      counts[pixel]++;
    }
  });
  const means = sums.map((sum, pixel) => sum / (counts[pixel] || 1));
  const darkest = means.reduce((most, mean) => Math.max(most, mean), 0.2);
  const bytes = Uint8ClampedArray.from(means, (mean) => (255 * mean) / darkest);
  return { image: bitmap(bytes, width, blues), start: first * data.bin - 0.5, stop: (first + count) * data.bin - 0.5 };
}

function drawRaster() {
  const cells = tracedCells();
  $("raster-panel").hidden = !cells.length;
  if (!cells.length) return;
  const plot = new Plot($("raster"), view, { low: 0, high: cells.length, label: counted(cells.length, "cell"), grid: false });
  const { image, start, stop } = (rasterImage ??= renderRaster(cells, plot.width, plot.height));
  plot.pen.imageSmoothingEnabled = false;
  plot.pen.drawImage(image, plot.x(start), MARGIN.top, plot.x(stop) - plot.x(start), plot.height);
  markFrames(plot);
  if (!cells.includes(selected)) return;
  Object.assign(plot.pen, { fillStyle: "#e69f0066", globalCompositeOperation: "multiply" });
  const top = plot.y(cells.length - cells.indexOf(selected));
  plot.pen.fillRect(MARGIN.left, top, plot.width, Math.max(2, plot.height / cells.length));
}

function drawMotion() {
  plane.motion.forEach(({ lines, ...axes }, n) => {
    const timeAxis = n === plane.motion.length - 1;
    const plot = new Plot($("motion").children[n], view, { ...axes, timeAxis });
    for (const line of lines) {
      line.values ??= (line.points ?? line.range).map((text) => decode(text, Float32Array));
      const style = `${colour(line.colour)}cc`;
      if (line.points) line.values[0].forEach((frame, check) => plot.dot(frame, line.values[1][check], style));
      else plot.line(...line.values, data.motion_bin, style);
    }
    markFrames(plot);
  });
}

function drawPlots() {
  if (selected && !selected.added) drawCell();
  drawRaster();
  drawMotion();
}

function showFrames(first, last) {
  Object.assign(view, { first, last, brush: null });
  rasterImage = null;
  drawPlots();
}

function describeFrame(frame) {
  const spans = [data.trials, plane.gaps].map((spans) => spanAt(spans, frame)?.label);
  return [`${fixed(frame / view.rate, 3)} s`, `frame ${frame}`, ...spans].filter(Boolean).join(" · ");
}

// Describe the event nearest to the pointer, or return nothing if none is near.
function describeEvent(plot, { x, y }) {
  const across = (event) => Math.abs(plot.x(event.frame) - x);
  const down = (event) => (plot === $("spikes").plot ? plot.y(event.amplitude) - y : 0);
  const distance = (event) => Math.hypot(across(event), down(event));
  const [event] = shownEvents.filter((each) => across(each) <= POINTER_REACH).sort((a, b) => distance(a) - distance(b));
  if (!event) return "";
  const bounds = `${data.confidence} bounds ${digits(event.amplitude_lower)} to ${digits(event.amplitude_upper)}`;
  return `Event at ${describeFrame(event.frame)}\namplitude ${digits(event.amplitude)} ΔF/F, ${bounds}`;
}

function rasterCellAt({ y }) {
  const cells = tracedCells();
  return cells[clamp(Math.floor(((y - MARGIN.top) / $("raster").plot.height) * cells.length), 0, cells.length - 1)];
}

function setUpPlot(canvas) {
  const isRaster = canvas === $("raster");
  followPointer(canvas, {
    drag(start, now, done) {
      const [first, last] = [start, now].map(({ x }) => canvas.plot.frameAt(x)).sort((a, b) => a - b);
      if (done && last - first >= 4) return showFrames(first, last);
      view.brush = done ? null : [first, last];
      drawPlots();
    },
    click: isRaster ? (point) => selectForNow(rasterCellAt(point), { followed: true }) : null,
    reset: () => showFrames(0, data.n_frames - 1),
    describe(point) {
      const frame = describeFrame(Math.round(canvas.plot.frameAt(point.x)));
      if (isRaster) return `${title(rasterCellAt(point))} · ${frame}`;
      return ($("cell-panel").contains(canvas) && describeEvent(canvas.plot, point)) || frame;
    },
  });
}

function listMotion() {
  $("motion").replaceChildren();
  $("motion-keys").replaceChildren();
  for (const { label, lines } of plane.motion) {
    const canvas = Object.assign(add($("motion"), "canvas"), { className: "plot", role: "img", ariaLabel: label });
    setUpPlot(canvas);
    for (const line of lines) {
      const key = Object.assign(add($("motion-keys"), "span", line.name), { className: "key" });
      key.style.setProperty("--key", colour(line.colour));
    }
  }
}
