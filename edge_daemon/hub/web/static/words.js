// How rooms, numbers and times are put into words. Times are the site's, not the browser's.

import { live } from "./live.js";

export const STATES = {
  free: "Free",
  booked: "Booked",
  used: "In use",
  held: "Just used",
  unknown: "Unknown",
};
export const WEEKDAYS = ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"];
export const TROUBLES = { deaf: "Deaf", silent: "Silent", never_seen: "Never seen" };
const TEN_OR_MORE = 10;
const LIST = new Intl.ListFormat("en-GB");
// The shares at which a report's verdicts change, in percent.
const THRESHOLDS = [10, 50];
const REASONS = {
  no_microphone: "No microphone",
  no_signal: "Microphone gives no sound",
  quiet_hours: "Quiet hours",
  motion_only: "Motion sensor only, not sure yet",
  paused: "Paused by the occupants",
  stopped: "Sensor stopped",
};
const HEALTHS = {
  ok: "Listening, not sure yet",
  waiting: "Waiting for its sensor",
  silent: "Sensor not reporting",
  never_seen: "Sensor never seen",
};

export const compare = new Intl.Collator("en", { numeric: true }).compare;
export const list = (items) => LIST.format(items);
export const label = (room) => room.name || room.room;
export const link = (room) => `#/room?${new URLSearchParams({ room: room.room })}`;
export const plural = (count, one, many = `${one}s`) =>
  `${count.toLocaleString("en")} ${count === 1 ? one : many}`;
export const people = (count) => (count === TEN_OR_MORE ? "10+" : String(count));
export const persons = (count) => plural(count, "person", "people");
export function group(count, atLeast = false) {
  if (!count) return "–";
  return atLeast ? `${count}+` : people(count);
}
/** A share just under a threshold keeps its decimal, so that it agrees with the verdict. */
export function percent(share) {
  if (share == null) return "–";
  const [whole, tenths] = [Math.round(100 * share), Math.floor(1000 * share + 1e-6)];
  return THRESHOLDS.includes(whole) && tenths < 10 * whole ? `${tenths / 10}%` : `${whole}%`;
}
export function hours(value) {
  if (value == null) return "–";
  return `${value < 100 ? value.toFixed(1) : Math.round(value).toLocaleString("en")} h`;
}
export const floorName = (floor) => (/^-?\d+$/.test(floor) ? `Floor ${floor}` : floor);
export const seats = (room) => room.capacity && plural(room.capacity, "seat");
export const place = (room) => [floorName(room.floor), seats(room)].filter(Boolean).join(" · ");

/** Each value that is known and how often it comes, the commonest first. */
export function byFrequency(values) {
  const counts = new Map();
  for (const value of values) if (value) counts.set(value, (counts.get(value) ?? 0) + 1);
  return [...counts].sort((a, b) => b[1] - a[1]);
}

export function stateOf(room) {
  if (live.lost || room.occupied == null) return "unknown";
  if (room.occupied) return room.in_use ? "used" : "held";
  if (room.booking) return "booked";
  return room.calendar_read === false ? "unknown" : "free";
}

export function booking(room) {
  if (live.lost || !room.booking) return null;
  return room.booking.no_show ? "Booked, nobody came" : `Booked until ${timeOrDay(room.booked_until)}`;
}

export function range(room) {
  const { participants_low: low, participants_high: high } = room;
  return low == null || low === (high ?? TEN_OR_MORE) ? "" : `${low}–${high ?? "10+"}`;
}

/** Why a room is unknown. */
export function cause(room) {
  if (live.lost) return "No word from the hub";
  if (!live.site.connected) return "No word from the broker";
  if (!live.site.hears_sensors) return "No word from any sensor";
  if (room.occupied === false) return "Vacant, but its calendar can't be read";
  if (room.summaries_only) return "Sends no live state";
  if (room.reason) return Object.hasOwn(REASONS, room.reason) ? REASONS[room.reason] : room.reason;
  return HEALTHS[room.health];
}

/** The same, and since when if the room is resting. */
export function causeAndSince(room) {
  if (live.lost || room.health !== "resting") return cause(room);
  return `${cause(room)}, since ${moment(room.since)}`;
}

export const timeSpent = (seconds) =>
  seconds < 7200 ? duration(seconds / 60) : hours(seconds / 3600);

export function duration(minutes) {
  if (minutes < 120) return `${Math.max(Math.round(minutes), 1)}\u00a0min`;
  if (minutes < 48 * 60) return `${Math.round(minutes / 60)}\u00a0h`;
  return `${Math.round(minutes / 1440)}\u00a0days`;
}

const formats = new Map();

function format(moment, options) {
  const key = JSON.stringify(options);
  if (!formats.has(key)) formats.set(key, new Intl.DateTimeFormat("en-GB", options));
  return formats.get(key).format(new Date(moment));
}

const DAY = { weekday: "short", day: "numeric", month: "short" };
export const day = (date) => format(date, { ...DAY, timeZone: "UTC" });
export const date = (date) => format(date, { dateStyle: "medium", timeZone: "UTC" });
export const dates = ({ from, to }) => (from === to ? date(from) : `${date(from)} to ${date(to)}`);
export const dayOfMonth = (date) =>
  format(date, { day: "numeric", month: "short", timeZone: "UTC" });
export const moment = (time) =>
  format(time, { ...DAY, hour: "2-digit", minute: "2-digit", timeZone: live.site.time_zone });
/** Its day is left out if it is within the next or the last twelve hours. */
function timeOrDay(time) {
  if (Math.abs(Date.parse(time) - Date.parse(live.site.now)) > 43_200_000) return moment(time);
  return format(time, { hour: "2-digit", minute: "2-digit", timeZone: live.site.time_zone });
}
export const addDays = (date, days) =>
  new Date(Date.parse(date) + days * 86_400_000).toISOString().slice(0, 10);
