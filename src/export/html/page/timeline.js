// The timeline's view, and the ways to move it. An item is { lane, slice } or { row, bin }.

const NARROWEST_NS = 100;
const STEPS_IN_VIEW = 4;
const LEGEND = [["waiting", "waiting for another rank"], ["transfer", "transfer"], ["unsplit", "communication, split unknown"],
  ["open", "unfinished"], ["queued", "queued behind it"], ["compute", "compute"], ["copy", "copy"],
  ["pause", "data loader or GC"], ["range", "range or set-up"]];

function itemBox(scene, { lane, slice, row, bin }) {
  const binNs = scene.data.timeline.bin;
  const [x0, x1] = (slice ? [slice.start, slice.end] : [bin * binNs, (bin + 1) * binNs]).map((ns) => xOf(scene, ns));
  return slice ? { x: x0, y: scene.tops[lane.row] + lane.y, width: x1 - x0, height: lane.height }
    : { x: x0, y: scene.tops[row], width: x1 - x0, height: scene.rows[row].height };
}

const isDetailed = (scene, ns) => detailedParts(scene)
  .some(([from, to]) => ns >= from && Math.min(ns, scene.data.job.duration) <= to);
const binItem = (scene, row, ns) => (scene.rows[row] && ns >= 0 && ns <= scene.data.job.duration
  ? { row, bin: Math.floor(ns / scene.data.timeline.bin) } : null);

function itemAt(scene, x, y) {
  const [row, ns] = [rowAt(scene.tops, y), nsAt(scene, x)];
  if (row < 0 || x < scene.left) return null;
  if (!isDetailed(scene, ns)) return binItem(scene, row, ns);
  const lane = scene.rows[row].lanes.find((each) => y - scene.tops[row] < each.y + each.height + 1)
    ?? scene.rows[row].lanes.at(-1);
  const slice = lane && nearestSlice(lane, ns);
  return slice && distanceTo(slice, Math.min(ns, scene.data.job.duration)) < 4 * nsPerPixel(scene) ? { lane, slice } : null;
}

function firstItem(scene) {
  const row = Math.max(scene.rows.findIndex(({ band }) => band.mark), 0);
  const ns = (scene.from + scene.to) / 2;
  const lane = scene.rows[row].lanes.find(({ track }) => track === "comm") ?? scene.lanes[0];
  return lane && isDetailed(scene, ns) ? { lane, slice: nearestSlice(lane, ns) } : binItem(scene, row, ns);
}

function nextItem(scene, { lane, slice, row, bin }, across, down) {
  const binNs = scene.data.timeline.bin;
  if (!slice) return binItem(scene, row + down, (bin + 0.5) * binNs + across * Math.max(binNs, 8 * nsPerPixel(scene)));
  const nextLane = scene.lanes[scene.lanes.indexOf(lane) + down];
  const middle = (Math.max(slice.start, scene.from) + Math.min(slice.end, scene.to)) / 2;
  const next = down ? nextLane && nearestSlice(nextLane, middle) : lane.slices[lane.slices.indexOf(slice) + across];
  return next && { lane: nextLane, slice: next };
}

function describeLevels({ timeline, bands, job }) {
  const detailed = timeline.details.reduce((sum, [from, to]) => sum + to - from, 0);
  const parts = timeline.details.map(([from, to]) => `${moment(from, (to - from) / 10 + 1)} to ${moment(to, (to - from) / 10 + 1)}`);
  return [
    bands.some(({ count }) => count > 1) && `Shows ${bands.length} ranks: the latest of each row of the heat map. \`--ranks\` chooses others.`,
    detailed < job.duration && `Single operations are kept from ${parts.join(" and from ")}; elsewhere the bars are shares of time. \`--from\` and \`--to\` choose another stretch.`,
    timeline.isCut && "Too many spans overlap to keep them all; `ringside export --format perfetto` has every one.",
  ].filter(Boolean).join(" ");
}

function makeScene(data, canvas) {
  const rows = makeRows(data);
  const labels = data.bands.map(({ latest }) => `rank ${latest}`);
  return {
    data, rows, labels, from: 0, to: 1,
    lanes: rows.flatMap(({ lanes }) => lanes),
    tops: stack(rows.map(({ height }) => height), RULER_HEIGHT),
    left: gutterFor(labels),
    get right() { return Math.max(canvas.clientWidth, this.left + 1); },
  };
}

function showTimelineLegend(section, { rows, lanes }) {
  const looks = new Set(rows.flatMap(({ shares }) => Object.keys(SHARES).filter((key) => shares[key])));
  for (const { slices } of lanes) for (const { look } of slices) looks.add(look);
  showLegend(section, LEGEND.filter(([look]) => looks.has(look)));
}

// Returns the ways to move the view.
function makeMoves(scene, onMove) {
  const { job, timeline, heat } = scene.data;
  // After a fault there is room for operations that began as the input ended.
  const total = Math.max(job.duration * (scene.data.diagnosis.isFault ? 1.08 : 1), NARROWEST_NS);
  const worstLateness = largest(heat.late.flatMap((row) => row.slice(1).map((cell) => cell?.[0] ?? 0)));
  const stepNs = heat.hasSteps && job.stepTime ? job.stepTime : total / 40;
  const show = (from, width) => {
    const kept = clamp(width, Math.max(NARROWEST_NS, total * 1e-14), total);
    scene.from = clamp(from, 0, total - kept);
    scene.to = scene.from + kept;
    onMove();
  };
  const width = () => scene.to - scene.from;
  const around = (ns, wanted = STEPS_IN_VIEW * stepNs) => {
    const [from, end] = timeline.details.find((part) => part[0] <= ns && ns <= part[1]) ?? [0, total];
    const to = end < job.duration ? end : total;
    const wide = Math.min(wanted, to - from);
    show(clamp(ns - wide / 2, from, to - wide), wide);
  };
  const lastStart = largest(scene.lanes.filter(({ track }) => track === "comm").map(({ slices }) => slices.at(-1).start)) || total;
  return {
    show,
    pan: (ns) => show(scene.from + ns, width()),
    zoom(factor, ns = scene.from + width() / 2) {
      const wide = Math.max(width() * factor, NARROWEST_NS);
      show(ns - ((ns - scene.from) * wide) / width(), wide);
    },
    fit: ({ start, end }) => show(start - (end - start) / 10, (end - start) * 1.2),
    all: () => show(0, total),
    worst: () => around(timeline.worst, Math.max(STEPS_IN_VIEW * stepNs, 2 * (stepNs + worstLateness))),
    end: () => around(lastStart - stepNs * (scene.data.diagnosis.isFault ? 0.5 : STEPS_IN_VIEW / 2 - 0.1)),
  };
}

function listenToPointer(canvas, scene, moves, chooser) {
  let grabbedNs = null;
  canvas.addEventListener("pointerdown", (event) => {
    grabbedNs = nsAt(scene, event.offsetX);
    canvas.setPointerCapture(event.pointerId);
  });
  canvas.addEventListener("lostpointercapture", () => { grabbedNs = null; });
  canvas.addEventListener("pointermove", (event) => grabbedNs === null || moves.pan(grabbedNs - nsAt(scene, event.offsetX)));
  canvas.addEventListener("dblclick", (event) => (chooser.item?.slice?.end > chooser.item?.slice?.start
    ? moves.fit(chooser.item.slice) : moves.zoom(1 / 4, nsAt(scene, event.offsetX))));
  canvas.addEventListener("wheel", (event) => {
    const zooms = event.ctrlKey || event.metaKey;
    if (!zooms && Math.abs(event.deltaX) <= Math.abs(event.deltaY)) return;
    event.preventDefault();
    if (zooms) moves.zoom(Math.exp(clamp(event.deltaY, -50, 50) / 100), nsAt(scene, event.offsetX));
    else moves.pan(event.deltaX * nsPerPixel(scene));
    chooser.choose(null);
  }, { passive: false });
}

function listenToKeys(canvas, scene, moves, chooser) {
  canvas.addEventListener("keydown", (event) => {
    const { x, width } = chooser.item ? itemBox(scene, chooser.item) : { x: scene.left, width: scene.right - scene.left };
    const zoom = (factor) => () => moves.zoom(factor, nsAt(scene, x + width / 2));
    const pan = (side) => event.shiftKey && (() => moves.pan((side * (scene.to - scene.from)) / 4));
    const slice = chooser.item?.slice;
    const action = {
      "+": zoom(1 / 2), "=": zoom(1 / 2), "-": zoom(2), 0: moves.all, End: moves.end,
      ArrowLeft: pan(-1), ArrowRight: pan(1), Enter: slice && (() => moves.fit(slice)),
    }[event.key];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    event.preventDefault();
    action();
    chooser.choose(chooser.item);
  });
}

// Returns a function that brings a stretch of time into view.
function showTimeline(data) {
  const section = find("#timeline");
  const canvas = find("canvas", section);
  if (!data.timeline) {
    showEmpty(section, "Nothing in the input has a time. Record the job with `ringside run`.");
    return () => {};
  }
  const scene = makeScene(data, canvas);
  const repaint = keepPainted(canvas, scene.tops.at(-1) + (data.heat.hasSteps ? 18 : 0), (pen) => {
    drawScene(pen, scene);
    if (chooser.item) outline(pen, itemBox(scene, chooser.item));
  });
  const moves = makeMoves(scene, () => {
    const width = scene.to - scene.from;
    find("#view").textContent = `${duration(width)} from ${moment(scene.from, width / 100)}`;
    repaint();
  });
  const inView = (item) => {
    const { start, end } = item?.slice ?? { start: item?.bin * data.timeline.bin, end: (item?.bin + 1) * data.timeline.bin };
    if (end < scene.from || start > scene.to) moves.pan(start - (scene.from + scene.to) / 2);
    return item;
  };
  const chooser = makeChooser(canvas, {
    repaint,
    box: (item) => itemBox(scene, item),
    at: (x, y) => itemAt(scene, x, y),
    first: () => inView(firstItem(scene)),
    next: (...how) => inView(nextItem(scene, ...how)),
    details: ({ lane, slice, row, bin }) => (slice ? describeSlice(slice, data.bands[lane.row], data.job.origin)
      : describeBin(scene.rows[row], bin, data.timeline.bin)),
  });
  listenToPointer(canvas, scene, moves, chooser);
  listenToKeys(canvas, scene, moves, chooser);

  const hasWorst = data.timeline.worst !== undefined;
  const presses = { ...moves, in: () => moves.zoom(1 / 2), out: () => moves.zoom(2) };
  for (const button of section.querySelectorAll("button")) button.addEventListener("click", () => presses[button.dataset.zoom]());
  find("[data-zoom=worst]").hidden = !hasWorst;
  showTimelineLegend(section, scene);
  find(":scope > .note", section).append(...prose(describeLevels(data)));
  if (!data.heat.hasSteps) moves.all();
  else if (data.diagnosis.isFault || !hasWorst) moves.end();
  else moves.worst();

  return (stretch) => {
    if (stretch.start === undefined) return;
    moves.fit(stretch);
    section.scrollIntoView({ block: "nearest" });
  };
}
