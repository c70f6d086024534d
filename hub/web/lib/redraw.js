// When the page is drawn.

/** A busy fleet is drawn this often, however many changes it sends. */
const BATCH_MS = 200;

let draw = () => {};
let isDue = false;
let batch = 0;

/** @param {() => void} drawPage */
export function drawWith(drawPage) {
  draw = drawPage;
  // Ages move on by themselves.
  setInterval(() => document.hidden || redrawSoon(), 1000);
  redraw();
}

/** For what the person did. */
export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** For what the hub said. */
export function redrawSoon() {
  batch ||= setTimeout(() => {
    batch = 0;
    redraw();
  }, BATCH_MS);
}
