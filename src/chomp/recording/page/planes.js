// The recording's planes and their cells, unpacked from the data that `contents.py` describes.

const data = JSON.parse($("data").textContent);

class Plane {
  constructor(stored) {
    Object.assign(this, stored);
    [this.nRows, this.nColumns] = stored.field_shape;
    this.diameter = Math.max(...stored.cell_size);
    this.nBins = Math.ceil(data.n_frames / data.bin);
    this.levels = decodeAll(stored.series, data.missing > 255 ? Uint16Array : Uint8Array);
    this.events = decodeAll(stored.events, Float32Array);
    this.pictures = [];

    const columns = Object.entries(decodeAll(stored.columns, Float64Array));
    const [pixels, weights] = [decode(stored.pixels, Uint32Array), decode(stored.weights, Float32Array)];
    let end = 0;
    this.cells = stored.names.map((name, index) => {
      const cell = Object.fromEntries(columns.map(([key, values]) => [key, values[index]]));
      const span = [end, (end += cell.n_pixels)];
      Object.assign(cell, { name, index, pixels: pixels.subarray(...span), weights: weights.subarray(...span) });
      return Object.assign(cell, { outline: traceOutline(cell.pixels, this.nColumns) });
    });
  }

  picture(index) {
    const { pixels, width } = this.images[index];
    return (this.pictures[index] ??= bitmap(decode(pixels), width, greys));
  }

  // Return a cell's series, whose levels stand for values from `low` to `high`.
  values(name, cell, low, high) {
    const levels = this.levels[name].subarray(cell.index * this.nBins, (cell.index + 1) * this.nBins);
    const step = (high - low) / (data.missing - 1);
    return Float32Array.from(levels, (level) => (level === data.missing ? NaN : low + step * level));
  }

  eventsOf(cell) {
    const { cell: cells, ...columns } = this.events;
    const own = [...cells.keys()].filter((n) => cells[n] === cell.index);
    return own.map((n) => Object.fromEntries(Object.entries(columns).map(([key, values]) => [key, values[n]])));
  }
}

// Join the middles of the pixel edges that part a mask from the rest (marching squares).
function traceOutline(pixels, nColumns) {
  const stride = nColumns + 2; // with a border, so that one row does not run into the next
  const inside = new Set(Array.from(pixels, (pixel) => pixel + 2 * Math.floor(pixel / nColumns) + stride + 1));
  const path = new Path2D();
  for (const corner of new Set([...inside].flatMap((at) => [at, at - 1, at - stride, at - stride - 1]))) {
    const around = [0, 1, stride + 1, stride].map((offset) => inside.has(corner + offset));
    const [x, y] = [corner % stride, Math.floor(corner / stride)];
    [[x, y - 0.5], [x + 0.5, y], [x, y + 0.5], [x - 0.5, y]]
      .filter((_, side) => around[side] !== around[(side + 1) % 4])
      .forEach((middle, n) => path[n % 2 ? "lineTo" : "moveTo"](...middle));
  }
  return path;
}

const planes = data.planes.map((stored) => new Plane(stored));
let plane = planes[0];
let selected = null;

const KINDS = ["rejected", "silent", "added", "active"];
const kind = (cell) => (cell.rejected ? "rejected" : cell.added ? "added" : cell.active ? "active" : "silent");
const isShown = (cell) => cell.added || $(`show-${kind(cell)}`).checked;
const shownCells = () => plane.cells.filter(isShown);
const hasOwnName = (cell) => cell.name !== String(cell.index);
const title = (cell) => (cell.added ? cell.name : `Cell ${cell.number}${hasOwnName(cell) ? ` “${cell.name}”` : ""}`);
