// The hub's clock, and how times are written.

export const MINUTE = 60_000;
export const HOUR = 60 * MINUTE;
export const DAY = 24 * HOUR;

const TIME = new Intl.DateTimeFormat(undefined, { hour: "numeric", minute: "2-digit" });
const DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
let offsetMs = 0;

/** @param {string} hubTime */
export function setClock(hubTime) {
  offsetMs = Date.parse(hubTime) - Date.now();
}

export const now = () => Date.now() + offsetMs;

/**
 * A length of time, as `sitrep ls` writes it.
 * @param {number} ms
 */
export function brief(ms) {
  const [hours, minutes] = [Math.floor(ms / HOUR), Math.floor((ms % HOUR) / MINUTE)];
  if (ms < MINUTE) return `${Math.max(0, Math.floor(ms / 1000))}s`;
  if (ms < HOUR) return `${minutes}m`;
  if (hours < 10) return `${hours}h${String(minutes).padStart(2, "0")}m`;
  return hours < 48 ? `${hours}h` : `${Math.floor(ms / DAY)}d`;
}

/** @param {string} moment */
export const age = (moment) => brief(now() - Date.parse(moment));

/** @param {number} ms */
export const timeOfDay = (ms) => TIME.format(ms);

/** @param {number} ms */
export const date = (ms) => DATE.format(ms);

/**
 * The time, with the date unless that is today.
 * @param {string | number} moment
 */
export function clock(moment) {
  const at = new Date(moment);
  const isToday = at.toDateString() === new Date(now()).toDateString();
  return isToday ? TIME.format(at) : `${DATE.format(at)}, ${TIME.format(at)}`;
}
