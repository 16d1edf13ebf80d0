// Numbers as people read them. Times are nanoseconds from the job's origin.

const TIME_UNITS = [[7200e9, 3600e9, "h"], [300e9, 60e9, "min"], [999.5e6, 1e9, "s"],
  [999.5e3, 1e6, "ms"], [999.5, 1e3, "µs"], [0, 1, "ns"]];

const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
const largest = (values) => values.reduce((most, value) => Math.max(most, value), 0);
const threeDigits = (value) => String(Number(value.toPrecision(3)));
const whole = (count) => count.toLocaleString("en-US");
const plural = (count, noun) => (count === 1 ? noun : `${noun}s`);
const percent = (share) => `${Math.round(100 * share)}%`;
const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);
const rangeText = (first, last) => (first === last ? `${first}` : `${first}–${last}`);

function duration(ns) {
  const [, size, unit] = TIME_UNITS.find(([from]) => ns >= from) ?? TIME_UNITS.at(-1);
  return `${threeDigits(Math.round(ns) / size)} ${unit}`;
}

// Seconds, with the decimals that tell apart moments so many nanoseconds from each other.
function moment(ns, apartNs = 1) {
  const decimals = clamp(9 - Math.floor(Math.log10(apartNs)), 0, 9);
  const unit = 10 ** (9 - decimals);
  const digits = String(Math.round(ns / unit)).padStart(decimals + 1, "0");
  return `${decimals ? `${digits.slice(0, -decimals)}.${digits.slice(-decimals)}` : digits} s`;
}

// The sum has more bits than a Number. A clock that shows a year before 2001 tells no date.
function wallClock(origin, ns) {
  const total = BigInt(origin) + BigInt(ns);
  if (total < 10n ** 18n) return null;
  const second = new Date(Number(total / 1000000n)).toISOString().slice(0, 19).replace("T", " ");
  return `${second}.${String(total % 1000000000n).padStart(9, "0")} UTC`;
}

function size(bytes) {
  const power = clamp(Math.floor(Math.log2(bytes) / 10), 0, 4);
  const count = bytes / 1024 ** power;
  return `${count < 1000 ? threeDigits(count) : Math.round(count)} ${["B", "KiB", "MiB", "GiB", "TiB"][power]}`;
}

// The least of 1, 2, 5, 10, 20... that is not below the value.
function roundStep(value) {
  const power = 10 ** Math.floor(Math.log10(value));
  return power * [1, 2, 5, 10].find((factor) => factor * power >= value);
}
