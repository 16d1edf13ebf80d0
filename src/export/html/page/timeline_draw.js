// Draws a scene: { rows, tops, left, right, from, to } and the page's data.

const RULER_HEIGHT = 30;
const MOST_DRAWN = 12000;
const LABEL_INKS = { transfer: "#fff", pause: "#fff", open: "#fff", waiting: "#2a1d00", unsplit: "#06243a" };

const nsPerPixel = (scene) => (scene.to - scene.from) / (scene.right - scene.left);
const xOf = (scene, ns) => clamp(scene.left + (ns - scene.from) / nsPerPixel(scene), scene.left, scene.right);
const nsAt = (scene, x) => scene.from + (x - scene.left) * nsPerPixel(scene);

// The parts of the view that show slices. The rest, and all of a crowded view, shows shares.
function detailedParts(scene) {
  const { details, bin } = scene.data.timeline;
  const count = scene.rows.flatMap(({ lanes }) => lanes).reduce((sum, lane) => {
    const [first, end] = slicesBetween(lane, scene.from, scene.to);
    return sum + end - first;
  }, 0);
  if (count > MOST_DRAWN && bin < 4 * nsPerPixel(scene)) return [];
  return details.filter(([from, to]) => to >= scene.from && from <= scene.to);
}

function drawRuler(pen, scene) {
  const { left, right, from, to, data: { job, heat } } = scene;
  const apart = roundStep(Math.max(nsPerPixel(scene) * (40 + 8 * moment(to, nsPerPixel(scene) * 50).length), 1));
  const along = (ns) => left + ((right - left) * ns) / Math.max(job.duration, to);
  fill(pen, "line", left, 0, right - left, 3);
  fill(pen, "dim", Math.min(along(from), right - 3), 0, Math.max(along(to) - along(from), 3), 3);
  for (let i = 0; i * apart < to - from; i++) {
    const tick = Math.ceil(from / apart) + i;
    const x = Math.round(xOf(scene, tick * apart));
    const text = moment(tick * apart, apart);
    fill(pen, "line", x, 11, 1, scene.tops.at(-1) - 11);
    if (x + 8 + 6 * text.length < right) write(pen, text, x + 5, 17);
  }
  let free = left;
  for (const { first, last, start, end } of heat.hasSteps ? heat.columns : []) {
    const [x0, x1] = [xOf(scene, start), xOf(scene, end)];
    const text = `${plural(last - first + 1, "step")} ${rangeText(first, last)}`;
    if (!(x1 - x0 > (start < from ? 20 + 6 * text.length : 0)) || x0 < free || x0 + 8 + 6 * text.length > right) continue;
    if (start >= from) fill(pen, "dim", Math.round(x0), scene.tops.at(-1) + 3, 1, 13);
    write(pen, text, x0 + 5, scene.tops.at(-1) + 11);
    free = x0 + 20 + 6 * text.length;
  }
}

function hatch(pen, x, y, width, height) {
  pen.save();
  pen.beginPath();
  pen.rect(x, y, width, height);
  pen.clip();
  pen.beginPath();
  for (let at = x - height; at < x + width; at += 9) {
    pen.moveTo(at, y + height);
    pen.lineTo(at + height, y);
  }
  pen.strokeStyle = "#ffffff38";
  pen.lineWidth = 2;
  pen.stroke();
  pen.restore();
}

function drawBar(pen, look, label, x0, x1, y, height) {
  const width = x1 - x0;
  fill(pen, look, x0, y, width, height);
  if (look === "open" && width > 3) hatch(pen, x0, y, width, height);
  const room = Math.floor((width - 8) / 6.2);
  if (height < 12 || !label || room < Math.min(label.length, 10)) return;
  const text = label.length > room ? `${label.slice(0, room - 1)}…` : label;
  pen.fillStyle = LABEL_INKS[look] ?? colour("ink");
  pen.fillText(text, x0 + 5, y + height / 2 + 0.5, width - 8);
}

function drawSlice(pen, scene, slice, y, height) {
  const x0 = xOf(scene, slice.start);
  const outlastsInput = isUnfinished(slice) && slice.end >= scene.data.job.duration;
  const length = (outlastsInput ? scene.right : xOf(scene, slice.end)) - x0;
  const x1 = x0 + (length > 4 ? length - 1 : Math.max(length, slice.end > slice.start ? 0.4 : 1.5));
  const split = Math.min(xOf(scene, slice.start + (slice.wait ?? 0)), x1);
  const awaited = split - x0 > 130 || (split - x0 > 108 && slice.lastComer < 10) ? ` for rank ${slice.lastComer}` : "";
  if (split > x0) drawBar(pen, "waiting", `waits${awaited}`, x0, split, y, height);
  drawBar(pen, slice.look, slice.name, split, x1, y, height);
}

function drawSlices(pen, scene, [from, to]) {
  const [x0, x1] = [xOf(scene, from), to >= scene.data.job.duration ? scene.right : xOf(scene, to)];
  pen.save();
  pen.beginPath();
  pen.rect(x0, 0, x1 - x0, scene.tops.at(-1));
  pen.clip();
  pen.font = `500 10.5px ${FONT}`;
  pen.textAlign = "left";
  for (const lane of scene.rows.flatMap(({ lanes }) => lanes)) {
    for (const slice of lane.slices.slice(...slicesBetween(lane, scene.from, scene.to))) {
      if (slice.end >= scene.from) drawSlice(pen, scene, slice, scene.tops[lane.row] + lane.y, lane.height);
    }
  }
  pen.restore();
}

// A column of stacked shares for each bin or, where bins are narrower, for each pixel.
function drawColumns(pen, scene, [from, to], shares, keys, y, height) {
  const binNs = scene.data.timeline.bin;
  const together = Math.ceil(nsPerPixel(scene) / binNs);
  const xWithin = (bin) => Math.round(xOf(scene, clamp(bin * binNs, from, to)));
  for (let bin = Math.floor(from / binNs / together) * together; bin * binNs < to; bin += together) {
    let room = height;
    for (const key of keys) {
      let share = 0;
      for (let i = 0; i < together; i++) share += shareAt(shares[key], bin + i) / together;
      const tall = Math.min(share * height, room);
      room -= tall;
      if (tall) fill(pen, key, xWithin(bin), y + room, xWithin(bin + together) - xWithin(bin), tall);
    }
  }
}

// Compute stands above communication, as the two can fill the same time.
function drawShares(pen, scene, from, to) {
  scene.rows.forEach(({ shares, height, gap }, row) => {
    const keys = Object.keys(SHARES).filter((key) => shares[key] && key !== "compute");
    const [top, room] = [scene.tops[row] + gap / 2, height - gap];
    const upper = shares.compute ? Math.floor(room / 2) : 0;
    if (upper) drawColumns(pen, scene, [from, to], shares, ["compute"], top, upper - 1);
    drawColumns(pen, scene, [from, to], shares, keys, top + upper, room - upper);
  });
}

function drawScene(pen, scene) {
  const { rows, tops, left, right } = scene;
  rows.forEach(({ band, height }, row) => {
    if (band.mark || row % 2) fill(pen, band.mark ? "alert-wash" : "stripe", left, tops[row], right - left, height);
  });
  drawRuler(pen, scene);
  labelRows(pen, scene.data.bands, scene.labels, tops, left);
  let drawnTo = scene.from;
  for (const part of detailedParts(scene)) {
    if (part[0] > drawnTo) drawShares(pen, scene, drawnTo, part[0]);
    drawSlices(pen, scene, part);
    drawnTo = part[1];
  }
  const end = Math.min(scene.to, scene.data.job.duration);
  if (drawnTo < end) drawShares(pen, scene, drawnTo, end);
}
