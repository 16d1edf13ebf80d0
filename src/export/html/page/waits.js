// For a hang: boxes of ranks with the culprit on top, arrows between them, and the evidence.

const CULPRIT_STATES = { absent: "never made the call", died: "died", stalled: "does not move" };
const LONG_MEMBER_LIST = / \[\d[^[]{12,}\]$/;

function describeBox(box, verdict) {
  if (!box.message) return [box.isCulprit ? CULPRIT_STATES[verdict] ?? "at fault" : "has not come"];
  if (!box.op) return [box.isMany ? "in several calls" : "waiting"];
  return [`in ${box.op}${box.seq ? ` #${box.seq}` : ""}`,
    box.group && (box.isMany ? `on ${box.group} groups` : `on group ${box.group.replace(LONG_MEMBER_LIST, "")}`)];
}

function makeBox(box, verdict) {
  const name = box.count > 1 && box.ranks.length > 16 ? `${whole(box.count)} ranks` : capital(box.ranks);
  const made = element("div", box.isCulprit ? "box culprit" : "box",
    element("b", "", box.isCulprit ? `▸ ${name}` : name),
    ...describeBox(box, verdict).map((line) => line && element("span", "", line)));
  const tell = () => {
    const { left, top, bottom } = made.getBoundingClientRect();
    followScroll = document.activeElement === made ? tell : hideTip;
    showTip({ title: capital(box.ranks), facts: [[box.isMany ? "such as" : "evidence", box.message]] },
      left, top, bottom);
  };
  made.tabIndex = 0;
  for (const event of ["pointerenter", "focus"]) made.addEventListener(event, tell);
  for (const event of ["pointerleave", "blur"]) made.addEventListener(event, dropTip);
  return made;
}

function svgElement(tag, attributes = {}) {
  const made = document.createElementNS(find(".logo").namespaceURI, tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

// Arrows that lead up stand left of those that lead down, so that a cycle shows both.
function makeArrow(from, to, isMutual) {
  const direction = to.offsetTop > from.offsetTop ? 1 : -1;
  const middle = (box) => box.offsetLeft + box.offsetWidth / 2;
  const edge = (box, side) => box.offsetTop + (side > 0 ? box.offsetHeight : 0);
  const lean = clamp((middle(from) - middle(to)) / 6, -to.offsetWidth / 3, to.offsetWidth / 3);
  const shift = isMutual ? 16 * direction : 0;
  const isLevel = to.offsetTop === from.offsetTop;
  const arrival = isLevel ? 1 : direction;
  const [x0, y0] = [middle(from) + shift, edge(from, direction)];
  const [x1, y1] = [middle(to) + shift + lean, edge(to, -arrival) - 9 * arrival];
  return [
    svgElement("path", { class: "shaft", d: `M${x0} ${y0}C${x0} ${y0 + 22 * direction} ${x1} ${y1 - 18 * arrival} ${x1} ${y1}` }),
    svgElement("path", { class: "head", d: `M${x1 - 4.5} ${y1}h9l-4.5 ${8 * arrival}z` }),
  ];
}

function showWaits({ waits, diagnosis }) {
  const picture = find("#waits");
  const boxes = waits.map((box) => makeBox(box, diagnosis.verdict));
  const arrows = svgElement("svg", { "aria-hidden": true });
  for (const depth of new Set(waits.map((box) => box.depth))) {
    const placed = [...picture.querySelectorAll(".box")];
    const below = (i) => largest(waits[i].awaits.map((to) => placed.indexOf(boxes[to])));
    const tier = [...waits.keys()].filter((i) => waits[i].depth === depth).sort((a, b) => below(a) - below(b));
    picture.append(element("div", "tier", ...tier.map((i) => boxes[i])));
  }
  if (!waits.length) picture.append(element("p", "aside", "The input does not show who waits."));
  picture.append(arrows);
  new ResizeObserver(() => arrows.replaceChildren(...waits.flatMap((box, from) => box.awaits
    .flatMap((to) => makeArrow(boxes[from], boxes[to], waits[to].awaits.includes(from)))))).observe(picture);
}

function showHang(data) {
  const { isFault, evidence, evidenceCount, advice } = data.diagnosis;
  const list = (title, lines) => (lines.length ? [element("div", "", element("h3", "", title),
    element("ul", "", ...lines.map((line) => element("li", "", ...prose(capital(line))))))] : []);
  if (!isFault) return;
  const more = evidenceCount - evidence.length;
  find("#hang").hidden = false;
  find("#evidence").append(
    ...list("Evidence", more ? [...evidence, `${whole(more)} more are in \`ringside diagnose --json\``] : evidence),
    ...list("What to try", advice));
  showWaits(data);
}
