"use strict";
// Drawing on canvases: images, and plots that share one span of time.

const $ = (id) => document.getElementById(id);
const colours = {};
const colour = (name) => (colours[name] ??= getComputedStyle(document.body).getPropertyValue(`--${name}`));
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const MARGIN = { left: 66, right: 12, top: 6, bottom: 22 };
const LINE_HEIGHT = 11;

function decode(text, Type = Uint8Array) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

const decodeAll = (texts, Type) =>
  Object.fromEntries(Object.entries(texts).map(([name, text]) => [name, decode(text, Type)]));

// Numbers as text. `digits` keeps three that count, however small the number is.
const fixed = (value, places) => (Number.isFinite(value) ? value.toFixed(places) : "–");
const digits = (value) => (Number.isFinite(value) && Math.abs(value) < 100 ? value.toPrecision(3) : fixed(value, 0));
const counted = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

function add(parent, tag, text = "") {
  const element = parent.appendChild(document.createElement(tag));
  element.textContent = text;
  return element;
}

// Clear a canvas, match it to the screen's pixels, and return its context and size.
function surface(canvas) {
  const { clientWidth: width, clientHeight: height } = canvas;
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  return { pen, width, height };
}

// Return a canvas with one pixel for each byte, coloured by `shade(0 to 1) -> [r, g, b]`.
function bitmap(bytes, width, shade) {
  const canvas = document.createElement("canvas");
  canvas.width = width;
  canvas.height = bytes.length / width;
  const shades = Array.from({ length: 256 }, (_, level) => [...shade(level / 255), 255]);
  const pixels = new ImageData(canvas.width, canvas.height);
  bytes.forEach((level, i) => pixels.data.set(shades[level], 4 * i));
  canvas.getContext("2d").putImageData(pixels, 0, 0);
  return canvas;
}

const greys = (level) => [255 * level, 255 * level, 255 * level];
const fromWhite = (target, level) => target.map((part) => 255 + (part - 255) * level);
const blues = (level) => fromWhite([0, 55, 110], level);
const signed = (level) => fromWhite(level > 0.5 ? [178, 24, 43] : [33, 102, 172], Math.abs(2 * level - 1));

function ticks(low, high, count) {
  const power = 10 ** Math.floor(Math.log10((high - low) / count));
  const step = power * [1, 2, 5, 10].find((factor) => (high - low) / (factor * power) <= count);
  const values = [];
  for (let n = Math.ceil(low / step); n * step <= high; n++) values.push(+(n * step).toPrecision(10));
  return values;
}

// Return the lowest and highest values that a view shows of some series of bins, with a margin.
function visibleRange(view, bin, allSeries) {
  let [low, high] = [Infinity, -Infinity];
  for (const series of allSeries) {
    for (const value of series.subarray(Math.floor(view.first / bin), Math.ceil(view.last / bin) + 1)) {
      if (value < low) low = value;
      if (value > high) high = value;
    }
  }
  return low <= high ? { low: low - (high - low) / 30, high: high + (high - low) / 30 } : { low: 0, high: 1 };
}

// Axes over the frames from `view.first` to `view.last`, in which series of bins are drawn.
// The canvas keeps its latest `plot`, which tells what lies under the pointer.
class Plot {
  constructor(canvas, view, { low, high, label, timeAxis = true, grid = true }) {
    const { pen, width, height } = surface(canvas);
    if (!(high > low)) [low, high] = [(low || 0) - 0.5, (low || 0) + 0.5];
    canvas.plot = Object.assign(this, { pen, view, low, high });
    this.width = Math.max(1, width - MARGIN.left - MARGIN.right);
    this.height = height - MARGIN.top - (timeAxis ? MARGIN.bottom : MARGIN.top);
    this.x = (frame) => MARGIN.left + (this.width * (frame - view.first)) / (view.last - view.first);
    this.frameAt = (x) => view.first + clamp((x - MARGIN.left) / this.width, 0, 1) * (view.last - view.first);
    this.y = (value) => MARGIN.top + (this.height * (high - value)) / (high - low);
    this.drawAxes(grid ? ticks(low, high, Math.max(4.5, this.height / 32)) : [], label, timeAxis);
    pen.beginPath();
    pen.rect(MARGIN.left, 0, this.width, MARGIN.top + this.height + 1);
    pen.clip();
    if (view.brush) {
      pen.fillStyle = "#0072b222";
      pen.fillRect(this.x(view.brush[0]), 0, this.x(view.brush[1]) - this.x(view.brush[0]), height);
    }
  }

  drawAxes(levels, label, timeAxis) {
    const { pen, view } = this;
    const [line, muted] = [colour("line"), colour("muted")];
    Object.assign(pen, { font: "11px system-ui, sans-serif", textBaseline: "middle", textAlign: "right" });
    for (const level of levels) {
      pen.fillStyle = line;
      pen.fillRect(MARGIN.left, Math.round(this.y(level)), this.width, 1);
      pen.fillStyle = muted;
      pen.fillText(level && Math.abs(level) < 1e-3 ? level.toExponential() : level, MARGIN.left - 6, this.y(level));
    }
    Object.assign(pen, { fillStyle: muted, textAlign: "center" });
    const times = ticks(view.first / view.rate, view.last / view.rate, this.width / 70);
    for (const time of timeAxis ? times : []) {
      const x = this.x(time * view.rate);
      pen.fillRect(x, MARGIN.top + this.height, 1, 4);
      if (x < MARGIN.left + this.width - 8) pen.fillText(`${time} s`, x, MARGIN.top + this.height + 14);
    }
    this.uprightText(label, 8);
  }

  // Return the visible bins as [x, lowest, highest], merged to about one a screen pixel.
  columns(lows, highs, bin) {
    const first = Math.max(0, Math.floor(this.view.first / bin) - 1);
    const end = Math.min(lows.length, Math.ceil(this.view.last / bin) + 2);
    const step = Math.max(1, Math.floor((end - first) / this.width));
    const columns = [];
    for (let start = first; start < end; start += step) {
      let [low, high] = [Infinity, -Infinity];
      for (let i = start; i < Math.min(start + step, end); i++) {
        if (lows[i] < low) low = lows[i];
        if (highs[i] > high) high = highs[i];
      }
      columns.push([this.x((start + step / 2) * bin - 0.5), low, high]);
    }
    return columns;
  }

  // Draw a line that sweeps the range of each bin, and breaks at excluded frames.
  line(lows, highs, bin, style, lineWidth = 1) {
    const { pen } = this;
    let joined = false;
    pen.beginPath();
    for (const [x, low, high] of this.columns(lows, highs, bin)) {
      if (low <= high) {
        pen[joined ? "lineTo" : "moveTo"](x, this.y(low));
        pen.lineTo(x, this.y(high));
      }
      joined = low <= high;
    }
    Object.assign(pen, { strokeStyle: style, lineWidth, lineJoin: "round" }).stroke();
  }

  // Fill between two series, in a separate piece for each stretch of frames that has values.
  band(lows, highs, bin, style) {
    const { pen } = this;
    const stretches = [[]];
    for (const column of this.columns(lows, highs, bin)) {
      if (column[1] <= column[2]) stretches.at(-1).push(column);
      else if (stretches.at(-1).length) stretches.push([]);
    }
    pen.fillStyle = style;
    for (const columns of stretches) {
      pen.beginPath();
      for (const [x, low] of columns) pen.lineTo(x, this.y(low));
      for (const [x, , high] of columns.reverse()) pen.lineTo(x, this.y(high));
      pen.fill();
    }
  }

  // Mark a pixel's width without hiding the data, since there may be thousands of such marks.
  hairline(x, style) {
    Object.assign(this.pen, { fillStyle: style, globalCompositeOperation: "darken" });
    this.pen.fillRect(Math.round(x), MARGIN.top, 1, this.height);
    this.pen.globalCompositeOperation = "source-over";
  }

  // Cover frames that were left out, whatever was drawn there, and name them if there is room.
  shade({ first, last, label }, named) {
    const [left, right] = [this.x(first - 0.5), this.x(last + 0.5)];
    if (right - left < 1) return this.hairline(left, colour("gap"));
    this.pen.fillStyle = colour("gap");
    this.pen.fillRect(left, MARGIN.top, right - left, this.height);
    if (!named || right - left < LINE_HEIGHT) return;
    this.pen.fillStyle = colour("muted");
    this.uprightText(label, (Math.max(left, MARGIN.left) + Math.min(right, MARGIN.left + this.width)) / 2);
  }

  // Mark where a trial starts, and name it if there is room.
  divide({ first, last, label }, named) {
    const { pen } = this;
    if (first > 0) this.hairline(this.x(first - 0.5), colour("trial"));
    const [left, right] = [Math.max(first, this.view.first), Math.min(last, this.view.last)].map(this.x);
    if (!named || pen.measureText(label).width > right - left) return;
    pen.fillStyle = colour("muted");
    pen.fillText(label, (left + right) / 2, MARGIN.top + LINE_HEIGHT / 2);
  }

  uprightText(text, x) {
    this.pen.save();
    this.pen.rotate(-Math.PI / 2);
    this.pen.fillText(text, -MARGIN.top - this.height / 2, x);
    this.pen.restore();
  }

  dot(frame, value, style) {
    this.pen.beginPath();
    this.pen.arc(this.x(frame), this.y(value), 2.2, 0, 2 * Math.PI);
    Object.assign(this.pen, { fillStyle: style }).fill();
  }

  stem(x, low, high, style) {
    this.pen.fillStyle = style;
    this.pen.fillRect(x - 0.6, this.y(high), 1.2, this.y(low) - this.y(high));
  }
}

// Report what the pointer does on a canvas: `drag(start, now, done)`, `click(point)`, `reset()`
// for a double click, and `describe(point)`, whose text is shown beside the pointer.
// A double click begins as a click, so `click` returns a function that takes it back.
function followPointer(canvas, { drag, click, reset, describe }) {
  let [start, dragged, undo] = [null, false, null];
  const point = (event) => ({ x: event.offsetX, y: event.offsetY });
  canvas.onpointerdown = (event) => {
    if (event.button) return;
    [start, dragged] = [point(event), false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    showTip(start ? "" : describe(point(event)), event);
    if (!start) return;
    dragged ||= Math.hypot(event.offsetX - start.x, event.offsetY - start.y) > 4;
    if (dragged) drag(start, point(event), false);
  };
  canvas.onpointerup = (event) => {
    if (start && dragged) drag(start, point(event), true);
    start = null;
  };
  canvas.onclick = (event) => {
    if (event.detail < 2) undo = dragged ? null : click?.(point(event));
  };
  canvas.ondblclick = () => {
    undo?.();
    undo = null;
    reset();
  };
  canvas.onpointercancel = () => (start = null);
  canvas.onpointerleave = () => showTip("");
}

function showTip(text, event) {
  const tip = Object.assign($("tip"), { textContent: text, hidden: !text });
  if (!text) return;
  tip.style.left = `${Math.min(event.clientX + 14, document.documentElement.clientWidth - tip.offsetWidth - 4)}px`;
  tip.style.top = `${Math.min(event.clientY + 14, innerHeight - tip.offsetHeight - 4)}px`;
}
