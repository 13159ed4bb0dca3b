// The cells over an image of the field, which can be zoomed and moved.

const camera = { zoom: 1, row: plane.nRows / 2, column: plane.nColumns / 2 };
const MAX_ZOOM = 40;
let shownImage = 0;

function fieldScale() {
  const { clientWidth, clientHeight } = $("field");
  return camera.zoom * Math.min(clientWidth / plane.nColumns, clientHeight / plane.nRows);
}

// Draw an image around a place in it, and return a function that outlines cells there.
function drawImage(canvas, index, { row, column }, scale) {
  const { pen, width, height } = surface(canvas);
  const image = plane.picture(index);
  pen.transform(scale, 0, 0, scale, width / 2 - scale * column, height / 2 - scale * row);
  pen.imageSmoothingEnabled = scale < 2;
  pen.drawImage(image, 0, 0, image.width * data.image_step, image.height * data.image_step);
  return (cell, strokeStyle, pixels) =>
    Object.assign(pen, { strokeStyle, lineWidth: pixels / scale, lineCap: "round" }).stroke(cell.outline);
}

function drawField() {
  const outline = drawImage($("field"), shownImage, camera, fieldScale());
  const styles = Object.fromEntries(KINDS.map((name) => [name, colour(name)]));
  for (const cell of shownCells()) outline(cell, styles[kind(cell)], cell.rejected || cell.added ? 2 : 1.2);
  if (!selected) return;
  outline(selected, "#fff", 5);
  outline(selected, styles[kind(selected)], 2);
}

function drawCloseUps() {
  const centre = { row: selected.row + 0.5, column: selected.column + 0.5 };
  $("close-ups").querySelectorAll("figure").forEach((figure, n) => {
    const [canvas, caption] = figure.children;
    const index = n ? shownImage || plane.images.findLastIndex((image) => image.close_up) : 0;
    drawImage(canvas, index, centre, canvas.clientWidth / (3 * plane.diameter))(selected, colour(kind(selected)), 1.2);
    caption.textContent = plane.images[index].name;
  });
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
  camera.row = clamp(camera.row + place.row - under.row, 0, plane.nRows);
  camera.column = clamp(camera.column + place.column - under.column, 0, plane.nColumns);
  drawField();
}

function follow(cell) {
  if (camera.zoom > 1) Object.assign(camera, { row: cell.row + 0.5, column: cell.column + 0.5 });
}

function resetCamera() {
  Object.assign(camera, { zoom: 1, row: plane.nRows / 2, column: plane.nColumns / 2 });
  drawField();
}

function cellAt(point) {
  const { row, column } = inField(point);
  const distance = (cell) => Math.hypot(cell.row + 0.5 - row, cell.column + 0.5 - column);
  return shownCells().filter((cell) => distance(cell) < plane.diameter).sort((a, b) => distance(a) - distance(b))[0];
}

function showImage(index) {
  shownImage = index;
  press($("images"), index);
  $("image-note").textContent = plane.images[index].note;
  drawField();
  if (selected) drawCloseUps();
}

function setUpField() {
  let grabbed = null;
  followPointer($("field"), {
    drag(start, now, done) {
      hold((grabbed ??= inField(start)), now);
      if (done) grabbed = null;
    },
    click: (point) => (isAdding() ? addCell(inField(point)) : selectForNow(cellAt(point))),
    reset: resetCamera,
    describe(point) {
      const cell = !isAdding() && cellAt(point);
      return cell ? title(cell) : "";
    },
  });
  $("field").onwheel = (event) => {
    event.preventDefault();
    const point = { x: event.offsetX, y: event.offsetY };
    const place = inField(point);
    camera.zoom = clamp(camera.zoom * Math.exp(-event.deltaY / 400), 1, MAX_ZOOM);
    if (camera.zoom > 1) hold(place, point);
    else resetCamera();
  };
}
