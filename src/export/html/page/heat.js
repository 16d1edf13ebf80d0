// The heat map of ranks against steps. A cell is [nanoseconds, rank, step in its column] or null.

const LAYERS = {
  late: ["Lateness", "A rank’s own work beyond that of its peers"],
  wait: ["Waiting", "Time that a rank’s operations waited for others"],
  transfer: ["Transfer", "Time that a rank’s operations moved data"],
};
const AXIS_HEIGHT = 20;

function shade(ramp, share) {
  const place = clamp(share, 0, 1) * (ramp.length - 1);
  const low = Math.min(Math.floor(place), ramp.length - 2);
  const channel = (stop, at) => parseInt(ramp[stop].slice(at, at + 2), 16);
  return `rgb(${[1, 3, 5].map((at) => channel(low, at) + (channel(low + 1, at) - channel(low, at)) * (place - low))})`;
}

// Noise stays pale beside a step, and neither warming up nor one outlier washes out a straggler.
function scaleTop({ heat, job, stragglers }, layer) {
  const warmUp = heat.columns.length > 2 ? 1 : 0;
  const most = largest(heat[layer].flatMap((row) => row.slice(warmUp).map((cell) => cell?.[0] ?? 0)));
  const stepTime = heat.hasSteps ? job.stepTime : job.duration / heat.columns.length;
  const blamed = largest(stragglers.map(({ late }) => late ?? 0));
  if (layer === "late" && blamed) return Math.min(most, 2 * blamed) || 1;
  return Math.max(most, layer === "late" ? stepTime / 4 : 0, 1);
}

function describeCell({ heat, bands }, layer, { row, column }) {
  const { first, last, start, end } = heat.columns[column];
  const band = bands[row];
  const when = heat.hasSteps ? `${plural(last - first + 1, "step")} ${rangeText(first, last)}`
    : `${moment(start, (end - start) / 10 + 1)} to ${moment(end, (end - start) / 10 + 1)}`;
  const worst = ([ns, rank, step]) => duration(ns) + (band.count > 1 ? ` on rank ${rank}` : "")
    + (last > first ? ` in step ${first + step}` : "");
  const facts = Object.entries(LAYERS).map(([key, [name]]) => [name.toLowerCase(),
    heat[key][row][column] ? worst(heat[key][row][column]) : key === layer && "unknown"]);
  return {
    title: `${plural(band.count, "Rank")} ${rangeText(band.first, band.last)}, ${when}`,
    facts: [...facts, ["host", band.count === 1 && band.host]],
  };
}

function labelColumns(pen, { columns, hasSteps }, left, cellWidth, y) {
  const every = roundStep(Math.max((hasSteps ? 14 + 8 * String(columns.at(-1).last).length : 70) / cellWidth, 1));
  write(pen, hasSteps ? "step" : "time", left - 14, y, { align: "right" });
  columns.forEach(({ first, start, end }, i) => {
    if (i % every || (columns.length - i) * cellWidth < 16) return;
    const text = hasSteps ? first : moment(start, (end - start) * every + 1);
    write(pen, text, left + (i + 0.5) * cellWidth, y, { align: "center" });
  });
}

function showHeat(data, showInTimeline) {
  const { heat, bands } = data;
  const section = find("#heat");
  const canvas = find("canvas", section);
  const known = Object.keys(LAYERS).filter((key) => heat[key].some((row) => row.some(Boolean)));
  const entitle = (name) => { find("h2", section).textContent = `${name} by rank and ${heat.hasSteps || !known.length ? "step" : "time"}`; };
  if (!known.length) {
    entitle("Lateness");
    return showEmpty(section, "This needs operations that have a start and an end, and that can be matched across ranks. Record the job with `ringside run`.");
  }

  const usualHeight = clamp(Math.floor(300 / bands.length), 5, 24);
  const tops = stack(bands.map(({ mark }) => (mark ? Math.max(usualHeight, 14) : usualHeight)));
  const labels = bands.map(bandText);
  const left = gutterFor(labels);
  const cellWidth = () => (canvas.clientWidth - left) / heat.columns.length;
  const box = ({ row, column }) => ({ x: left + column * cellWidth(), y: tops[row], width: cellWidth(), height: tops[row + 1] - tops[row] });
  const cellAt = (row, column) => (bands[row] && heat.columns[column] ? { row, column } : null);
  let layer;
  let top;

  const repaint = keepPainted(canvas, tops.at(-1) + AXIS_HEIGHT, (pen) => {
    const ramp = colour(`${layer}-ramp`).split(" ");
    const width = cellWidth();
    const [gapX, gapY] = [width > 24 ? 2 : Number(width > 7), usualHeight > 16 ? 2 : 1];
    heat[layer].forEach((cells, row) => cells.forEach((cell, column) => {
      if (!cell) return;
      const [from, to] = [column, column + 1].map((edge) => Math.round(left + edge * width));
      pen.fillStyle = shade(ramp, cell[0] / top);
      pen.fillRect(from, tops[row], to - from - gapX, tops[row + 1] - tops[row] - gapY);
    }));
    labelRows(pen, bands, labels, tops, left);
    labelColumns(pen, heat, left, width, tops.at(-1) + AXIS_HEIGHT / 2 + 2);
    if (chooser.item) outline(pen, box(chooser.item));
    find(".ramp", section).style.background = `linear-gradient(90deg, ${ramp})`;
  });
  const chooser = makeChooser(canvas, {
    repaint,
    box,
    at: (x, y) => cellAt(rowAt(tops, y), Math.floor((x - left) / cellWidth())),
    first: () => cellAt(Math.max(bands.findIndex(({ mark }) => mark), 0), 0),
    next: ({ row, column }, across, down) => cellAt(row + down, column + across),
    details: (item) => describeCell(data, layer, item),
  });

  const buttons = section.querySelectorAll("button");
  const chooseLayer = (key) => {
    layer = key;
    top = scaleTop(data, key);
    entitle(LAYERS[key][0]);
    find(".heading p", section).textContent = LAYERS[key][1];
    find(".top", section).textContent = duration(top);
    for (const button of buttons) button.setAttribute("aria-pressed", button.dataset.layer === key);
    repaint();
  };
  for (const button of buttons) {
    button.hidden = !known.includes(button.dataset.layer);
    button.addEventListener("click", () => chooseLayer(button.dataset.layer));
  }
  chooseLayer(data.stragglers[0]?.cause === "network" && known.includes("transfer") ? "transfer" : known[0]);

  const follow = () => chooser.item && showInTimeline(heat.columns[chooser.item.column]);
  canvas.addEventListener("click", follow);
  canvas.addEventListener("keydown", (event) => event.key === "Enter" && follow());
  const isMerged = bands.some(({ count }) => count > 1) || heat.columns[0].last > heat.columns[0].first;
  find(".note", section).textContent = [
    isMerged && "Each cell shows the worst of its ranks and steps.",
    !heat.hasSteps && "No steps were found, so columns are equal stretches of time.",
    "Click a cell to see it in the timeline.",
  ].filter(Boolean).join(" ");
}
