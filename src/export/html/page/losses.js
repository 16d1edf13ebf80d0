// One bar of where the time went, the losses, and the step time over the run.

const TIME_PARTS = [["compute_us", "compute", "compute"], ["exposed_transfer_us", "transfer", "exposed transfer"],
  ["waiting_us", "waiting", "waiting"], ["host_gap_us", "pause", "host gaps"], ["remainder_us", "range", "unaccounted for"]];
const STEP_PLOT = { left: 56, top: 18, bottom: 150, height: 170 };

function showTimeBar(section, parts) {
  const total = TIME_PARTS.reduce((sum, [key]) => sum + parts[key], 0);
  const shown = TIME_PARTS.filter(([key]) => parts[key] > 0)
    .map(([key, look, name]) => ({ look, share: parts[key] / total, label: `${name} ${percent(parts[key] / total)}` }));
  const bar = find(".bar", section);
  bar.setAttribute("aria-label", shown.map(({ label }) => label).join(", "));
  bar.append(...shown.map(({ look, share, label }) => {
    const piece = element("span");
    piece.style.flexGrow = share;
    piece.style.backgroundColor = `var(--${look})`;
    piece.title = label;
    return piece;
  }));
  showLegend(section, shown.map(({ look, label }) => [look, label]));
}

function showLossTable(section, losses) {
  find("table", section).hidden = !losses.length;
  find("tbody", section).append(...losses.map((loss) => element("tr", loss.fault ? "fault" : "",
    ...[loss.kind, percent(loss.share_pct / 100), loss.ranks, loss.from_step, loss.where].map((cell) => element("td", "", cell)))));
}

// A column is one step or a few: the mean, and behind it the longest.
function showStepTimes(stepTimes, losses) {
  const section = find("#steps");
  const canvas = find("canvas", section);
  if (!stepTimes.length) return showEmpty(section, "No steps are marked, and the operations do not repeat.");
  const points = stepTimes.map(([first, last, mean, most, hasDetail], index) => ({ first, last, mean, most, hasDetail, index }));
  if (!points[0].hasDetail) find(".heading p", section).append("; grey steps are kept only in outline");
  const top = largest(points.map(({ most }) => most)) || 1;
  const { left, bottom } = STEP_PLOT;
  const yOf = (ns) => bottom - ((bottom - STEP_PLOT.top) * ns) / top;
  const columnWidth = () => (canvas.clientWidth - left) / points.length;
  const box = ({ index, most }) => ({ x: left + index * columnWidth(), y: yOf(most), width: columnWidth(), height: bottom - yOf(most) });
  const onsetsAt = ({ first, last }) => losses.filter((loss) => loss.fault && loss.from_step >= first && loss.from_step <= last)
    .map(({ kind }) => kind).join(", ");
  const repaint = keepPainted(canvas, STEP_PLOT.height, (pen, width) => {
    for (const point of points) {
      const { x, y, width: room, height } = box(point);
      fill(pen, "range", x, y, room > 4 ? room - 1 : room, height);
      fill(pen, point.hasDetail ? "compute" : "dim", x, yOf(point.mean), room > 4 ? room - 1 : room, bottom - yOf(point.mean));
    }
    let labelledUntil = 0;
    for (const point of points.filter(onsetsAt)) {
      const { x } = box(point);
      const align = x > width - 90 ? "right" : "left";
      fill(pen, "alert", x - 1, 2, 2, bottom - 2);
      if (x < labelledUntil) continue;
      write(pen, onsetsAt(point), x + (align === "left" ? 5 : -5), 8, { align, ink: "alert", weight: 700 });
      labelledUntil = x + 5 + pen.measureText(onsetsAt(point)).width;
    }
    for (const ns of [0, top / 2, top]) write(pen, ns ? duration(ns) : "0", left - 8, yOf(ns), { align: "right" });
    write(pen, `step ${points[0].first}`, left, bottom + 12);
    write(pen, `step ${points.at(-1).last}`, width, bottom + 12, { align: "right" });
    if (chooser.item) outline(pen, box(chooser.item));
  });
  const chooser = makeChooser(canvas, {
    repaint,
    box,
    at: (x) => points[Math.floor((x - left) / columnWidth())],
    details: (point) => ({
      title: `${plural(point.last - point.first + 1, "Step")} ${rangeText(point.first, point.last)}`,
      facts: [["time", duration(point.mean)], ["longest", point.last > point.first && duration(point.most)], ["sets in", onsetsAt(point)],
        ["kept", !point.hasDetail && "in outline"]],
    }),
    ...alongList(points),
  });
}

function showLosses({ parts, losses, stepTimes, slowedFrom }) {
  if (parts.compute_us === null) return;
  find("#time").hidden = false;
  showTimeBar(find("#losses"), parts);
  showLossTable(find("#losses"), losses);
  showStepTimes(stepTimes, slowedFrom === null ? losses : [{ kind: "slowdown", fault: true, from_step: slowedFrom }, ...losses]);
}
