// Turns the arrays of slices.c into rows of lanes of slices, and finds and describes them.

const SPAN_LOOKS = { kernel: "compute", comm_kernel: "unsplit", copy: "copy", data_loader: "pause", gc: "pause" };
const SPAN_NAMES = { data_loader: "data loader", gc: "garbage collection", comm_kernel: "communication kernel", nvtx: "NVTX range" };
const TRACKS = { compute: "gpu", copy: "gpu", unsplit: "comm", pause: "host", range: "host" };
// In pixels, by the number of rows. A rank that a finding names always gets the first.
const ROW_SIZES = [
  { rows: 8, comm: 18, gpu: 12, host: 14, gap: 8, lanes: 3 },
  { rows: 24, comm: 10, gpu: 5, host: 5, gap: 5, lanes: 2 },
  { rows: Infinity, comm: 4, gpu: 2, host: 2, gap: 2, lanes: 2 },
];
const OPEN_STATES = ["called", "queued", "running"];
const SHARES = { transfer: "transfer", unsplit: "communication", open: "unfinished", waiting: "waiting", compute: "compute" };

function decodeSlices(entries, decode) {
  let start = 0;
  return entries.map(([gap, length, ...rest]) => {
    start += gap;
    return Object.assign(decode(...rest), { start, end: start + length });
  });
}

function decodeRow({ ops, spans }, names) {
  const name = (number) => names[number - 1];
  return {
    ops: decodeSlices(ops, (kind, state, group, site, seq, bytes, peer, hasStart, wait, lastComer) => ({
      name: name(kind) ?? "operation", state: name(state), group: name(group), site: name(site),
      seq, bytes, peer, wait, lastComer, isFromCall: !hasStart,
      look: OPEN_STATES.includes(name(state)) ? "open" : wait === undefined ? "unsplit" : "transfer",
    })),
    spans: decodeSlices(spans, (text, number, isOpen) => {
      const kind = SPAN_NAMES[name(number)] ?? name(number) ?? "span";
      const look = SPAN_LOOKS[name(number)] ?? "range";
      return { name: look === "pause" ? kind : name(text) ?? kind, kind, look, state: isOpen ? "unfinished" : null };
    }),
  };
}

// An operation that has not started is drawn from when those before it were out of its way.
function placeUnstarted(ops) {
  let clearedAt = 0;
  let isBehind = false;
  for (const op of ops) {
    if (op.look === "open" && op.isFromCall) {
      Object.assign(op, { called: op.start, start: clamp(clearedAt, op.start, op.end) });
      if (isBehind) op.look = "queued";
    }
    isBehind ||= op.look === "open";
    clearedAt = Math.max(clearedAt, op.called === undefined && op.look !== "open" ? op.end : op.start);
  }
  return ops;
}

// Slices that overlap go in lanes of their own; the last lane takes what is left.
function packLanes(slices, most, track) {
  const lanes = [];
  for (const slice of slices.sort((a, b) => a.start - b.start || b.end - a.end)) {
    let lane = lanes.find(({ end }) => end <= slice.start);
    if (!lane && lanes.length < most) lanes.push(lane = { track, slices: [], end: 0 });
    lane ??= lanes.at(-1);
    lane.slices.push(slice);
    slice.reach = lane.end = Math.max(lane.end, slice.end);
  }
  return lanes;
}

function makeRows({ timeline, bands }) {
  return timeline.rows.map((shares, index) => {
    const sizes = ROW_SIZES.find(({ rows }) => bands.length <= rows || bands[index].mark);
    const { ops, spans } = decodeRow(shares, timeline.names);
    const spansOn = (track) => spans.filter(({ look }) => TRACKS[look] === track);
    const lanes = [["host", spansOn("host")], ["gpu", spansOn("gpu")], ["comm", [...placeUnstarted(ops), ...spansOn("comm")]]]
      .flatMap(([track, slices]) => packLanes(slices, sizes.lanes, track));
    let y = sizes.gap / 2;
    for (const lane of lanes) {
      Object.assign(lane, { y, height: sizes[lane.track], row: index });
      y += lane.height + 1;
    }
    return { band: bands[index], shares, lanes, gap: sizes.gap, height: Math.max(y - 1 + sizes.gap / 2, sizes.comm + sizes.gap, 12) };
  });
}

// The index of the first item for which the test holds, as it does for all after it.
function bisect(items, holds) {
  let [low, high] = [0, items.length];
  while (low < high) {
    const middle = (low + high) >> 1;
    if (holds(items[middle])) high = middle;
    else low = middle + 1;
  }
  return low;
}

function slicesBetween({ slices }, from, to) {
  return [bisect(slices, ({ reach }) => reach >= from), bisect(slices, ({ start }) => start > to)];
}

const isUnfinished = ({ look }) => look === "open" || look === "queued";
const distanceTo = (slice, ns) => Math.max(slice.start - ns, ns - slice.end, 0);

function nearestSlice({ slices }, ns) {
  const after = bisect(slices, ({ start }) => start > ns);
  const spanning = bisect(slices, ({ reach }) => reach >= ns);
  return [slices[after - 1], slices[spanning], slices[after]].filter(Boolean)
    .sort((a, b) => distanceTo(a, ns) - distanceTo(b, ns))[0];
}

const shareAt = (letters, bin) => (bin < letters.length ? (letters.charCodeAt(bin) - 97) / 25 : 0);

function describeSlice(slice, band, origin) {
  const start = slice.called ?? slice.start;
  const length = slice.end - start;
  const isSplit = slice.wait !== undefined;
  const awaited = slice.wait > 0 && slice.lastComer !== band.latest ? ` for rank ${slice.lastComer}` : "";
  const lengthName = isUnfinished(slice) ? "open for" : slice.isFromCall ? "call to end" : "duration";
  return {
    title: slice.seq ? `${slice.name} #${slice.seq}` : slice.name,
    facts: [
      ["rank", band.host ? `${band.latest} on ${band.host}` : band.latest],
      ["kind", slice.kind !== slice.name && slice.kind],
      ["group", slice.group],
      ["peer", slice.peer >= 0 && `rank ${slice.peer}`],
      ["size", slice.bytes >= 0 && size(slice.bytes)],
      ["state", slice.state !== "done" && slice.state],
      ["waiting", isSplit && (slice.wait ? duration(slice.wait) + awaited : "none")],
      ["transfer", isSplit && duration(length - slice.wait)],
      [lengthName, length > 0 && duration(length)],
      [slice.isFromCall ? "called" : "start", moment(start)],
      ["clock", wallClock(origin, start)],
      ["site", slice.site],
    ],
  };
}

function describeBin({ band, shares }, bin, binNs) {
  return {
    title: `Rank ${band.latest}, ${duration(binNs)} from ${moment(bin * binNs, binNs)}`,
    facts: Object.entries(SHARES).map(([key, name]) => [name, shares[key] && percent(shareAt(shares[key], bin))]),
  };
}
