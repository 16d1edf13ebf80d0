// Elements and canvases. Text enters the page only as text nodes, never as markup.

const find = (selector, within = document) => within.querySelector(selector);

function element(tag, className, ...children) {
  const made = document.createElement(tag);
  if (className) made.className = className;
  made.append(...children.filter((child) => child || child === 0));
  return made;
}

// Sentences quote commands in backticks.
function prose(text) {
  return text.split(/`([^`]+)`/).map((part, i) => (i % 2 ? element("code", "", part) : part));
}

function showEmpty(section, text) {
  for (const part of section.querySelectorAll("canvas, .foot, .controls")) part.hidden = true;
  section.append(element("div", "empty", element("p", "", ...prose(text))));
}

const colours = new Map();
const painters = [];

function colour(name) {
  if (!colours.has(name)) {
    colours.set(name, getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim());
  }
  return colours.get(name);
}

function setTheme(theme) {
  document.documentElement.dataset.theme = theme;
  colours.clear();
  for (const paint of painters) paint();
}

function showLegend(section, entries) {
  find(".legend", section).replaceChildren(...entries.map(([name, label]) => {
    const swatch = element("span", `swatch ${name}`);
    swatch.style.backgroundColor = `var(--${name})`;
    return element("li", "", swatch, label);
  }));
}

// Calls draw(pen, width) now, and when the size or theme changes. Returns a way to ask for more.
function keepPainted(canvas, height, draw) {
  let isDue = false;
  const paint = () => {
    const width = canvas.clientWidth;
    isDue = false;
    canvas.width = Math.round(width * devicePixelRatio);
    canvas.height = Math.round(height * devicePixelRatio);
    const pen = canvas.getContext("2d");
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.textBaseline = "middle";
    draw(pen, width);
  };
  canvas.style.height = `${height}px`;
  painters.push(paint);
  new ResizeObserver(paint).observe(canvas);
  return () => {
    if (!isDue) requestAnimationFrame(paint);
    isDue = true;
  };
}

const FONT = getComputedStyle(document.body).fontFamily;

function write(pen, text, x, y, { align = "left", ink = "dim", weight = 400 } = {}) {
  pen.font = `${weight} 11px ${FONT}`;
  pen.textAlign = align;
  pen.fillStyle = colour(ink);
  pen.fillText(text, x, y);
}

function fill(pen, name, x, y, width, height) {
  pen.fillStyle = colour(name);
  pen.fillRect(x, y, width, height);
}

function outline(pen, { x, y, width, height }) {
  pen.strokeStyle = colour("ink");
  pen.lineWidth = 2;
  pen.strokeRect(x, y, width, height);
}

// The tops of rows of these heights, and last the bottom.
function stack(heights, top = 0) {
  return [top, ...heights.map((height) => (top += height))];
}

const rowAt = (tops, y) => tops.findIndex((top, i) => y >= top && y < tops[i + 1]);
const bandText = (band) => (band.count > 1 ? rangeText(band.first, band.last) : `rank ${band.first}`);
const gutterFor = (labels) => 22 + 6.6 * largest(labels.map((label) => label.length));

// Labels rows, leaving out those that would touch. A rank that a finding names always has its own.
function labelRows(pen, bands, labels, tops, right) {
  const middles = bands.map((_, row) => clamp((tops[row] + tops[row + 1]) / 2, 6, tops.at(-1) - 6));
  const taken = middles.filter((_, row) => bands[row].mark);
  bands.forEach(({ mark }, row) => {
    const y = middles[row];
    if (mark) {
      write(pen, `▸ ${labels[row]}`, right - 8, y, { align: "right", ink: "alert", weight: 700 });
    } else if (taken.every((other) => Math.abs(other - y) >= 12)) {
      write(pen, labels[row], right - 8, y, { align: "right" });
      taken.push(y);
    }
  });
}
