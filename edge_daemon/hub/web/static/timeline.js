// A room's day and its usual week, drawn and in words. Time that nobody heard is hatched.

import { bookingLane, bookingList } from "./bookings.js";
import { h, icon } from "./dom.js";
import { live } from "./live.js";
import * as words from "./words.js";

const QUARTER_S = 900;
// A lost message or two, or those not yet written, are no gap worth showing.
const GAP_S = 60;
// Of the four hours behind a cell of the usual week.
const ENOUGH_HEARD_S = 1800;

const clock = (quarter) => quarter.start.slice(11, 16);
const key = (kind, text) => h("span", h(`i.${kind}`), text);

function passedS(quarter) {
  const seconds = (Date.parse(live.site.now) - Date.parse(quarter.start)) / 1000;
  return Math.min(Math.max(seconds, 0), QUARTER_S);
}

function unheardS(quarter) {
  const seconds = passedS(quarter) - quarter.heard_s;
  return seconds > GAP_S ? seconds : 0;
}

function kindOf(quarter) {
  if (quarter.in_use_s) return "used";
  if (quarter.heard_s) return unheardS(quarter) ? "partly" : "free";
  return unheardS(quarter) ? "unknown" : "later";
}

/** `bookings` is null unless the room's calendar was read for this day. */
export function timeline(quarters, bookings) {
  const high = (quarter) => (quarter.peak ? (quarter.peak_high ?? 10) : 0);
  const top = 2 * Math.ceil(Math.max(4, ...quarters.map(high)) / 2);
  const columns = quarters.map((quarter) => {
    const kind = kindOf(quarter);
    const [hour, minute] = clock(quarter).split(":");
    const tick =
      minute === "00" && hour % 3 === 0 && h(hour % 6 ? "span.minor" : "span", clock(quarter));
    const title = kind !== "later" && `${clock(quarter)}: ${tell(runOf([quarter]))}`;
    const gap = unheardS(quarter) && h("i.gap", { "--size": unheardS(quarter) / passedS(quarter) });
    const bars = kind === "used" && [
      h("i.high", { "--size": high(quarter) / top }),
      h(quarter.group ? "i" : "i.uncounted", { "--size": (quarter.group ?? 1) / top }),
    ];
    return h(`div.${kind}`, { title }, gap || null, bars, tick);
  });
  return [
    h(
      "div.timeline",
      { "aria-hidden": "true" },
      h(
        "div.scale",
        [top, top / 2, 0].map((n) => h("span", words.people(n))),
      ),
      h("div.columns", columns, bookings && bookingLane(bookings, quarters)),
    ),
    h(
      "p.legend",
      { "aria-hidden": "true" },
      key("used", "People counted"),
      key("high", "High end of the range"),
      quarters.some((quarter) => quarter.in_use_s && !quarter.group) &&
        key("uncounted", "Somebody there, not counted"),
      key("unknown", "Not heard"),
      bookings && [key("booked", "Booked"), key("no-show", "Booked, nobody came")],
    ),
    spells(quarters),
    bookings && bookingList(bookings, quarters),
  ];
}

function runOf(quarters) {
  const sum = (value) => quarters.reduce((total, quarter) => total + value(quarter), 0);
  return {
    kind: kindOf(quarters[0]),
    inUseS: sum((quarter) => quarter.in_use_s),
    heardS: sum((quarter) => quarter.heard_s),
    hasGaps: sum(unheardS) > 0,
    peak: Math.max(...quarters.map((quarter) => quarter.peak ?? 0)),
    atLeast: quarters.some((quarter) => quarter.at_least),
  };
}

function tell({ kind, inUseS, heardS, hasGaps, peak, atLeast }) {
  const heard = `heard for only ${words.timeSpent(heardS)}`;
  if (kind !== "used") return { free: "not used", partly: heard, unknown: "not heard" }[kind];
  const group = atLeast ? `at least ${words.persons(peak)}` : `up to ${words.people(peak)} counted`;
  return [`${words.timeSpent(inUseS)} in use`, peak ? group : "nobody counted", hasGaps && heard]
    .filter(Boolean)
    .join(", ");
}

/** The timeline in words: each run of quarters in use, or not wholly heard. */
function spells(quarters) {
  const begins = quarters
    .map((_, at) => at)
    .filter((at) => at === 0 || kindOf(quarters[at]) !== kindOf(quarters[at - 1]));
  const items = begins.flatMap((begin, at) => {
    const end = begins[at + 1];
    const run = runOf(quarters.slice(begin, end));
    if (run.kind === "free" || run.kind === "later") return [];
    const times = `${clock(quarters[begin])}–${end ? clock(quarters[end]) : "24:00"}`;
    return h("li", icon(run.kind === "used" ? "used" : "unknown"), h("b", times), " ", tell(run));
  });
  return items.length ? h("ul.spells", items) : h("p.note", "No use was heard.");
}

export function heatMap({ heat_map: days, heat_map_heard_s: heardS }) {
  const cell = (share, seconds) => {
    if (share == null) return h("td.unknown", h("span.unseen", "not heard"));
    const value = Math.round(100 * share);
    if (seconds >= ENOUGH_HEARD_S)
      return h(`td.heat${Math.ceil(value / 20)}`, value || h("span.unseen", "0"));
    const title = `heard for only ${words.timeSpent(seconds)}`;
    return h("td.partly", { title }, value || null, h("span.unseen", ` ${title}`));
  };
  const hours = days[0].map((_, hour) => h("th", { scope: "col" }, String(hour).padStart(2, "0")));
  const rows = days.map((shares, day) =>
    h(
      "tr",
      h("th", { scope: "row" }, words.WEEKDAYS[day]),
      shares.map((share, hour) => cell(share, heardS[day][hour])),
    ),
  );
  return [
    h("table.heat", h("tbody", h("tr", h("th", h("span.unseen", "Hour")), hours), rows)),
    h(
      "p.legend",
      { "aria-hidden": "true" },
      key("heat0", "Not used"),
      key("heat4", "Often used"),
      key("unknown", "Heard too little, or not at all"),
    ),
  ];
}
