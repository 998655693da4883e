// Numbers, times and messages as people write them. Times are in the browser's zone.

const CLOCK = new Intl.DateTimeFormat(undefined, { timeStyle: "medium" });
const DAY = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short" });
const DATE = new Intl.DateTimeFormat(undefined, { dateStyle: "medium" });

export const formatCount = (count, noun, nouns = `${noun}s`) =>
  `${count.toLocaleString()} ${count === 1 ? noun : nouns}`;

export const formatDimensions = ({ width, height }) => `${width}×${height}`;

/** Sorts "bay 2" before "bay 10". */
export const compareNames = new Intl.Collator(undefined, { numeric: true }).compare;

/** The service's messages start in lower case, and have no full stop. Put a user's text in quotes. */
export const formatSentence = (text) =>
  text.replace(/^./, (letter) => letter.toUpperCase()).replace(/[\w)'"’”]$/, "$&.");

export function formatBytes(count) {
  const [unit, size] = [
    ["GB", 1e9],
    ["MB", 1e6],
  ].find(([, each]) => count >= each) ?? ["kB", 1e3];
  return `${(count / size).toLocaleString(undefined, { maximumFractionDigits: 1 })} ${unit}`;
}

export function formatDuration(seconds) {
  const minutes = Math.floor(seconds / 60);
  const hours = Math.floor(minutes / 60);
  if (minutes < 1) return `${Math.max(0, Math.floor(seconds))} s`;
  if (hours < 1) return `${minutes} min`;
  return hours < 24
    ? `${hours} h ${minutes % 60} min`
    : `${Math.floor(hours / 24)} d ${hours % 24} h`;
}

/** The day is left out if it is today. */
export function formatTime(iso) {
  const moment = new Date(iso);
  const isToday = moment.toDateString() === new Date().toDateString();
  return isToday ? CLOCK.format(moment) : `${DAY.format(moment)}, ${CLOCK.format(moment)}`;
}

/** A date, or a date with a time. */
export function formatDate(iso) {
  const moment = new Date(iso.length > 10 ? iso : `${iso}T00:00`);
  return iso.length > 10 ? `${DATE.format(moment)}, ${CLOCK.format(moment)}` : DATE.format(moment);
}

/** As a `datetime-local` field holds it. */
export const formatLocalTime = (moment) =>
  new Date(moment - moment.getTimezoneOffset() * 60_000).toISOString().slice(0, 16);

export const getTimeHoursAgo = (hours) => new Date(Date.now() - hours * 3_600_000);

export const stripSeparators = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");

/** A plate's text as the service compares it: no case or separators, and O and I as digits. */
export const toPlateKey = (text) =>
  stripSeparators(text.normalize("NFKD")).toUpperCase().replaceAll("O", "0").replaceAll("I", "1");
