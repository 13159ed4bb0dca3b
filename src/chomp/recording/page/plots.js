"use strict";
// Drawing on canvases: images, and plots that share one span of time.

const $ = (id) => document.getElementById(id);
const colour = (name) => getComputedStyle(document.body).getPropertyValue(`--${name}`);
const clamp = (value, low, high) => Math.min(high, Math.max(low, value));
const MARGIN = { left: 56, right: 12, top: 6, bottom: 22 };

function decode(text, Type = Uint8Array) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < bytes.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Type(bytes.buffer);
}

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

// Axes over the frames from `view.first` to `view.last`, in which series of bins are drawn.
class Plot {
  constructor(canvas, view, { low, high, label, timeAxis = true, grid = true }) {
    const { pen, width, height } = surface(canvas);
    if (!(high > low)) [low, high] = [(low || 0) - 0.5, (low || 0) + 0.5];
    Object.assign(this, { pen, view });
    this.width = Math.max(1, width - MARGIN.left - MARGIN.right);
    this.height = height - MARGIN.top - (timeAxis ? MARGIN.bottom : MARGIN.top);
    this.x = (frame) => MARGIN.left + (this.width * (frame - view.first)) / (view.last - view.first);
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
      pen.fillText(level, MARGIN.left - 6, this.y(level));
    }
    Object.assign(pen, { fillStyle: muted, textAlign: "center" });
    const times = ticks(view.first / view.rate, view.last / view.rate, this.width / 70);
    for (const time of timeAxis ? times : []) {
      const x = this.x(time * view.rate);
      pen.fillRect(x, MARGIN.top + this.height, 1, 4);
      if (x < MARGIN.left + this.width - 8) pen.fillText(`${time} s`, x, MARGIN.top + this.height + 14);
    }
    pen.save();
    pen.rotate(-Math.PI / 2);
    pen.fillText(label, -MARGIN.top - this.height / 2, 8);
    pen.restore();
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

  band(lows, highs, bin, style) {
    const columns = this.columns(lows, highs, bin).filter(([, low, high]) => low <= high);
    this.pen.beginPath();
    for (const [x, low] of columns) this.pen.lineTo(x, this.y(low));
    for (const [x, , high] of columns.reverse()) this.pen.lineTo(x, this.y(high));
    Object.assign(this.pen, { fillStyle: style }).fill();
  }

  stem(x, low, high, style) {
    this.pen.fillStyle = style;
    this.pen.fillRect(x - 0.6, this.y(high), 1.2, this.y(low) - this.y(high));
  }
}

// Report drags as `onDrag(start, now, done)` and other presses as `onClick(point)`.
function followPointer(canvas, onDrag, onClick) {
  let start = null;
  let dragged = false;
  const point = (event) => ({ x: event.offsetX, y: event.offsetY });
  canvas.onpointerdown = (event) => {
    [start, dragged] = [point(event), false];
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => {
    if (!start) return;
    dragged ||= Math.hypot(event.offsetX - start.x, event.offsetY - start.y) > 4;
    if (dragged) onDrag(start, point(event), false);
  };
  canvas.onpointerup = (event) => {
    if (start && dragged) onDrag(start, point(event), true);
    else if (start) onClick?.(point(event));
    start = null;
  };
  canvas.onpointercancel = () => (start = null);
}
