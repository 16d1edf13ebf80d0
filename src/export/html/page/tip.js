// The box of details, and the pointing and keys that every chart shares.

const tip = find("#tip");
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
let followScroll = () => {};

const hideTip = () => tip.replaceChildren();
const dropTip = () => { followScroll = hideTip; hideTip(); };
addEventListener("scroll", () => followScroll(), { passive: true });

// Facts are pairs of a name and a value; those without a value are left out.
function showTip({ title, facts }, x, top, bottom) {
  const rows = facts.filter(([, value]) => value || value === 0)
    .flatMap(([name, value]) => [element("dt", "", name), element("dd", "", String(value))]);
  tip.replaceChildren(element("b", "", title), element("dl", "", ...rows));
  const { clientWidth, clientHeight } = document.documentElement;
  const fitsBelow = bottom + 16 + tip.offsetHeight < clientHeight;
  const left = clamp(x + 12, 8, clientWidth - tip.offsetWidth - 8);
  const y = fitsBelow ? bottom + 8 : Math.max(top - 8 - tip.offsetHeight, 8);
  tip.style.transform = `translate(${Math.round(left)}px, ${Math.round(y)}px)`;
}

// Gives a chart a chosen item. The chart says which item is at(x, y), which comes first() and which
// is next(item, across, down); an item's box(item) and its details(item); and how to repaint().
function makeChooser(canvas, chart) {
  const chooser = {
    item: null,
    choose(item, pointerX) {
      chooser.item = item;
      chooser.isPointedAt = pointerX !== undefined;
      chart.repaint();
      followScroll = item && pointerX === undefined ? () => chooser.choose(item) : hideTip;
      if (!item) return hideTip();
      const frame = canvas.getBoundingClientRect();
      const { x, y, width, height } = chart.box(item);
      showTip(chart.details(item), frame.left + (pointerX ?? x + width / 2), frame.top + y,
        frame.top + y + height);
    },
  };
  const reveal = (item) => {
    if (!item) return;
    const y = canvas.getBoundingClientRect().top + chart.box(item).y;
    scrollBy(0, y - clamp(y, 40, innerHeight - 60));
    chooser.choose(item);
  };
  const point = (event) => chooser.choose(chart.at(event.offsetX, event.offsetY), event.offsetX);
  canvas.addEventListener("pointermove", point);
  canvas.addEventListener("pointerdown", point);
  canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || !chooser.isPointedAt || chooser.choose(null));
  canvas.addEventListener("blur", () => chooser.choose(null));
  canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && reveal(chart.first()));
  canvas.addEventListener("keydown", (event) => {
    if (event.key === "Escape") chooser.choose(null);
    if (!ARROWS[event.key] || event.shiftKey || event.altKey || event.metaKey) return;
    event.preventDefault();
    reveal(chooser.item ? chart.next(chooser.item, ...ARROWS[event.key]) : chart.first());
  });
  return chooser;
}

// first() and next() for a chart whose items form one list.
function alongList(items) {
  return { first: () => items[0], next: (item, across, down) => items[items.indexOf(item) + across + down] };
}
