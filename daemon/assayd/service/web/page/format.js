// Numbers and times as an operator reads them. Times are the browser's local ones.

export const NOTHING = "–";

/** Four significant digits. */
export function number(value) {
  if (value == null) return NOTHING;
  const size = Math.abs(value);
  return size >= 1000 && size < 1e7 ? value.toFixed(0) : value.toPrecision(4);
}

/** A prediction, to the second digit of its interval's half-width, so that its length holds still. */
export function measured({ value, low, high }) {
  if (value == null || !(high > low) || Math.abs(value) >= 1e7) return number(value);
  const meaningful = 1 - Math.floor(Math.log10((high - low) / 2));
  const most = 3 - Math.floor(Math.log10(Math.max(Math.abs(low), Math.abs(high))));
  return value.toFixed(Math.min(Math.max(Math.min(meaningful, most), 0), 12));
}

export function duration(seconds) {
  if (seconds < 100) return `${Math.floor(seconds)} s`;
  if (seconds < 6000) return `${Math.floor(seconds / 60)} min`;
  if (seconds < 172800) return `${Math.floor(seconds / 3600)} h`;
  return `${Math.floor(seconds / 86400)} days`;
}

const clockTime = new Intl.DateTimeFormat(undefined, { timeStyle: "medium", hourCycle: "h23" });
const dayAndMonth = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });

export const day = (at) => dayAndMonth.format(at);
export const timeOfDay = (at) => clockTime.format(at);

/** A time, with its day unless that is today. */
export function time(at) {
  const date = new Date(at);
  return date.toDateString() === new Date().toDateString()
    ? timeOfDay(date)
    : `${day(date)} ${timeOfDay(date)}`;
}

export const withUnit = (name, unit) => (unit ? `${name} (${unit})` : name);
