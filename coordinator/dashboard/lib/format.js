// Numbers and times as people read them.

const whole = new Intl.NumberFormat("en", { maximumFractionDigits: 0 });
const fourDigits = new Intl.NumberFormat("en", {
  minimumSignificantDigits: 4,
  maximumSignificantDigits: 4,
});
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const shortExact = new Intl.NumberFormat("en", {
  notation: "compact",
  maximumSignificantDigits: 8,
});

export function count(value) {
  return whole.format(value);
}

/** "1 lane", "2 lanes". */
export function counted(value, noun) {
  return `${count(value)} ${noun}${value === 1 ? "" : "s"}`;
}

/** "1.25M". */
export function compact(value) {
  return short.format(value);
}

/** A loss or a metric, of any size. */
export function measure(value) {
  if (!Number.isFinite(value)) return String(value);
  if (isExtreme(value)) return value.toExponential(3);
  return Math.abs(value) >= 1000 ? count(value) : fourDigits.format(value);
}

/** Labels for the ticks of one axis, all in one form and no longer than they need to be. */
export function tickLabels(ticks) {
  const exact = ticks.map((tick) => Number(tick.toPrecision(12)));
  if (exact.some(isExtreme)) return exact.map((tick) => (tick ? tick.toExponential() : "0"));
  if (exact.some((tick) => Math.abs(tick) >= 10_000)) return exact.map(shortExact.format);
  const decimals = Math.max(...exact.map((tick) => String(tick).split(".")[1]?.length ?? 0));
  return exact.map((tick) => tick.toLocaleString("en", { minimumFractionDigits: decimals }));
}

export function percent(share) {
  return `${(share * 100).toFixed(2)}%`;
}

export function bytes(size) {
  const power = Math.min(4, Math.floor(Math.log2(Math.max(1, size)) / 10));
  const value = size / 1024 ** power;
  const unit = ["B", "KiB", "MiB", "GiB", "TiB"][power];
  return `${value.toFixed(power && value < 10 ? 1 : 0)} ${unit}`;
}

/** "0.42 ms", "12 s", "3 min 5 s". */
export function duration(seconds) {
  if (seconds <= 0) return "0 s";
  if (seconds < 0.995) return `${Number((seconds * 1000).toPrecision(2))} ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))} s`;
  const s = Math.round(seconds);
  if (s < 60) return `${s} s`;
  if (s < 3600) return `${Math.floor(s / 60)} min ${s % 60} s`;
  if (s < 86400) return `${Math.floor(s / 3600)} h ${Math.floor(s / 60) % 60} min`;
  return `${Math.floor(s / 86400)} d ${Math.floor(s / 3600) % 24} h`;
}

/** "14:03:09", in the viewer's time zone. */
export function clock(unixSeconds) {
  return new Date(unixSeconds * 1000).toTimeString().slice(0, 8);
}

/** "Mar 4". */
export function day(unixSeconds) {
  return new Date(unixSeconds * 1000).toLocaleDateString("en", { month: "short", day: "numeric" });
}

/** The time, with its day unless that is today. */
export function moment(unixSeconds) {
  const today = new Date(unixSeconds * 1000).toDateString() === new Date().toDateString();
  return today ? clock(unixSeconds) : `${day(unixSeconds)}, ${clock(unixSeconds)}`;
}

function isExtreme(value) {
  return value !== 0 && (Math.abs(value) < 1e-4 || Math.abs(value) >= 1e12);
}
