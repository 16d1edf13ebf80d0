// Bus bandwidth against size. Each operation has a shape as well as a colour.

const SERIES = [["transfer", "●", 0], ["open", "▲", 3], ["copy", "◆", 4], ["pause", "▼", -3], ["waiting", "■", -4], ["dim", "⬟", 5]];
const PLOT = { left: 44, top: 24, bottom: 220, height: 242 };

// A polygon with so many corners, turned by half a side if negative; a circle for 0.
function drawMarker(pen, [name, , corners], x, y, isFilled) {
  const count = Math.abs(corners) || 24;
  const radius = corners ? 6 : 4.5;
  pen.beginPath();
  for (let i = 0; i < count; i++) {
    const angle = (2 * Math.PI * (i + (corners < 0 ? 0.5 : 0))) / count;
    pen.lineTo(x + radius * Math.sin(angle), y - radius * Math.cos(angle));
  }
  pen.closePath();
  pen.fillStyle = colour(isFilled ? name : "card");
  pen.strokeStyle = colour(name);
  pen.lineWidth = 1.5;
  pen.fill();
  pen.stroke();
}

function describePoint(point) {
  const pace = (gbs) => gbs && `${threeDigits(gbs)} GB/s`;
  return {
    title: `${point.op ?? "operation"} of ${size(point.bytes)}`,
    facts: [
      [point.rows > 1 ? `median of ${whole(point.rows)}` : "group", point.group],
      ["calls", whole(point.count)],
      ["median time", duration(point.p50)],
      ["transfer alone", pace(point.transfer)],
      ["with waiting", pace(point.whole)],
      ["slowest", point.rows > 1 && `${pace(point.slowest)} on ${point.slowestGroup}`],
    ],
  };
}

function makeAxes(points, canvas) {
  const powers = points.map(({ bytes }) => Math.log2(bytes));
  const [least, most] = [Math.floor(Math.min(...powers) - 0.5), Math.ceil(Math.max(...powers) + 0.5)];
  const fastest = largest(points.map((point) => Math.max(point.whole, point.transfer ?? 0)));
  const apart = roundStep(fastest / 4);
  const lines = Math.ceil((fastest * 1.03) / apart);
  return {
    least, most, apart, lines,
    x: (bytes) => PLOT.left + ((Math.log2(bytes) - least) / (most - least)) * (canvas.clientWidth - PLOT.left - 24),
    y: (gbs) => PLOT.bottom - (gbs / (lines * apart)) * (PLOT.bottom - PLOT.top),
  };
}

function drawAxes(pen, axes, width) {
  write(pen, "GB/s", PLOT.left - 8, 6, { align: "right" });
  for (let line = 0; line <= axes.lines; line++) {
    const y = Math.round(axes.y(line * axes.apart));
    fill(pen, "line", PLOT.left, y, width - PLOT.left, 1);
    write(pen, threeDigits(line * axes.apart), PLOT.left - 8, y, { align: "right" });
  }
  const every = Math.ceil(64 / (axes.x(2) - axes.x(1)));
  for (let power = Math.max(axes.least, 0); power <= axes.most; power += every) {
    fill(pen, "line", Math.round(axes.x(2 ** power)), PLOT.bottom, 1, 5);
    write(pen, size(2 ** power), axes.x(2 ** power), PLOT.bottom + 15, { align: "center" });
  }
}

// From the slowest group, or the pace with waiting, up to the transfer's.
function drawPoint(pen, axes, point, series) {
  const [x, top] = [axes.x(point.bytes), axes.y(point.transfer ?? point.whole)];
  pen.globalAlpha = 0.4;
  fill(pen, series[0], x - 0.75, top, 1.5, axes.y(Math.min(point.whole, point.slowest)) - top);
  pen.globalAlpha = 1;
  if (point.rows > 1) fill(pen, series[0], x - 5, axes.y(point.slowest) - 1, 10, 2);
  drawMarker(pen, series, x, axes.y(point.whole), false);
  if (point.transfer) drawMarker(pen, series, x, top, true);
}

function showBandwidth({ bandwidth, pointCount }) {
  const section = find("#bandwidth");
  const canvas = find("canvas", section);
  if (!bandwidth.length) {
    return showEmpty(section, "This needs operations with a size and a duration, on groups of several ranks. Record the job with `ringside run`.");
  }
  const ops = [...new Set(bandwidth.map(({ op }) => op))];
  const seriesOf = (op) => SERIES[Math.min(ops.indexOf(op), SERIES.length - 1)];
  const points = [...bandwidth].sort((a, b) => a.bytes - b.bytes);
  const axes = makeAxes(points, canvas);
  const box = (point) => ({ x: axes.x(point.bytes) - 9, y: axes.y(point.transfer ?? point.whole) - 9, width: 18, height: 18 });
  const repaint = keepPainted(canvas, PLOT.height, (pen, width) => {
    drawAxes(pen, axes, width);
    for (const point of points) drawPoint(pen, axes, point, seriesOf(point.op));
    if (chooser.item) outline(pen, box(chooser.item));
  });
  const at = (x, y) => {
    const distance = (point) => Math.min(...[point.whole, point.transfer ?? point.whole]
      .map((gbs) => Math.hypot(axes.x(point.bytes) - x, axes.y(gbs) - y)));
    return points.filter((point) => distance(point) < 24).sort((a, b) => distance(a) - distance(b))[0];
  };
  const chooser = makeChooser(canvas, { repaint, box, at, details: describePoint, ...alongList(points) });

  find(".legend", section).append(...ops.map((op) => {
    const marker = element("span", "", seriesOf(op)[1]);
    marker.style.color = `var(--${seriesOf(op)[0]})`;
    return element("li", "", marker, ` ${op ?? "operation"}`);
  }));
  find(".note", section).textContent = [
    "Filled: transfer alone. Hollow: with waiting.",
    points.some(({ rows }) => rows > 1) && "Dash: the slowest group.",
    pointCount > points.length && `The ${points.length} of ${whole(pointCount)} that took most time.`,
  ].filter(Boolean).join(" ");
}
