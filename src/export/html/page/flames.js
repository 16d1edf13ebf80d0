// The flame graph: callers above their callees, each as wide as its time where the loss struck.

const FLAME_ROW = 18;

// Runs of other people's frames that hold all of their caller's time say nothing, and are left out.
function layOutFlames(frames) {
  const roots = [];
  const nodes = frames.map((frame) => ({ ...frame, callees: [] }));
  for (const node of nodes) (nodes[node.caller]?.callees ?? roots).push(node);
  const boxes = [];
  const place = (siblings, from, row, above) => {
    let at = from;
    for (const node of siblings.sort((a, b) => b.hit - a.hit)) {
      const isPassed = above && !above.isUsers && !node.isUsers && node.callees.length && node.hit > 0.98 * above.hit;
      if (!isPassed) boxes.push({ ...node, at, row, index: boxes.length });
      place(node.callees, at, isPassed ? row : row + 1, isPassed ? above : node);
      at += node.hit;
    }
    return at;
  };
  return { total: place(roots, 0, 0, null), boxes };
}

function showFlames({ flames }) {
  if (!flames?.frames.length) return;
  const section = find("#flames");
  const canvas = find("canvas", section);
  const { total, boxes } = layOutFlames(flames.frames);
  const box = ({ at, hit, row }) => ({ x: (at / total) * canvas.clientWidth, y: row * FLAME_ROW, width: (hit / total) * canvas.clientWidth, height: FLAME_ROW });
  const isExtra = ({ hit, spared }) => hit > 2 * spared;
  section.hidden = false;
  find("h2", section).textContent = `Stacks during the ${flames.kind}${flames.kind === "straggler" ? "’s delay" : ""}`;
  showLegend(section, [["waiting", "mostly where it struck"], ["range", "as much elsewhere"]]);
  const repaint = keepPainted(canvas, (largest(boxes.map(({ row }) => row)) + 1) * FLAME_ROW, (pen) => {
    for (const frame of boxes) {
      const { x, y, width, height } = box(frame);
      fill(pen, isExtra(frame) ? "waiting" : "range", x, y, Math.max(width - 1, 1), height - 1);
      if (width < 30) continue;
      pen.save();
      pen.beginPath();
      pen.rect(x, y, width - 4, height);
      pen.clip();
      write(pen, frame.name, x + 4, y + height / 2, { ink: isExtra(frame) ? "on-waiting" : "ink", weight: frame.isUsers ? 700 : 400 });
      pen.restore();
    }
    if (chooser.item) outline(pen, box(chooser.item));
  });
  const chooser = makeChooser(canvas, {
    repaint,
    box,
    at: (x, y) => boxes.find((frame) => frame.row === Math.floor(y / FLAME_ROW) && x >= box(frame).x && x < box(frame).x + box(frame).width),
    details: ({ name, hit, spared }) => ({ title: name, facts: [["where it struck", duration(hit)], ["elsewhere", spared ? duration(spared) : "none"]] }),
    ...alongList(boxes),
  });
}
