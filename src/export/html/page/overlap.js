// A bar for each band: the GPU's time on its rank with the most exposed communication.

const PARTS = [["exposed", "open", "exposed communication"], ["hidden", "transfer", "hidden behind compute"],
  ["compute", "compute", "compute alone"], ["idle", "line", "idle"]];
const SHARE_WIDTH = 76;

const hiddenShare = ({ hidden, exposed }) => (hidden + exposed ? `${percent(hidden / (hidden + exposed))} hidden` : "");

function showOverlap({ overlap, bands: allBands }) {
  const section = find("#overlap");
  const canvas = find("canvas", section);
  if (!overlap.length) {
    return showEmpty(section, "This needs the GPU’s kernels. Record with `ringside run --gpu`, or report on a PyTorch profiler trace that has CUDA activity.");
  }
  const bands = overlap.map(({ band }) => allBands[band]);
  const labels = bands.map(bandText);
  const left = gutterFor(labels);
  const usualHeight = clamp(Math.floor(PLOT.height / bands.length), 4, 48);
  const tops = stack(bands.map(({ mark }) => (mark ? Math.max(usualHeight, 14) : usualHeight)));
  const gap = Math.ceil(usualHeight / 4);
  const longest = largest(overlap.map((row) => PARTS.reduce((sum, [key]) => sum + row[key], 0))) || 1;
  const box = (row) => {
    const i = overlap.indexOf(row);
    return { x: left, y: tops[i] + gap / 2, width: canvas.clientWidth - left - SHARE_WIDTH, height: tops[i + 1] - tops[i] - gap };
  };
  const repaint = keepPainted(canvas, tops.at(-1), (pen, width) => {
    for (const row of overlap) {
      let { x, y, width: room, height } = box(row);
      for (const [key, look] of PARTS) {
        drawBar(pen, look, "", x, x += (room * row[key]) / longest, y, height);
      }
      if (height + gap >= 12) write(pen, hiddenShare(row), width, y + height / 2, { align: "right", ink: "ink" });
    }
    labelRows(pen, bands, labels, tops, left);
    if (chooser.item) outline(pen, box(chooser.item));
  });
  const chooser = makeChooser(canvas, {
    repaint,
    box,
    at: (_, y) => overlap[rowAt(tops, y)],
    details: (row) => ({ title: `Rank ${row.rank} ${hiddenShare(row) && `(${hiddenShare(row)})`}`, facts: PARTS.map(([key, , name]) => [name, duration(row[key])]) }),
    ...alongList(overlap),
  });
  showLegend(section, PARTS.map(([, look, name]) => [look, name]));
  if (bands.some(({ count }) => count > 1)) find(".note", section).textContent = "Each bar is the most exposed of its ranks.";
}
