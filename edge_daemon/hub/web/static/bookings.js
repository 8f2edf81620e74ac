// Bookings against use: a tile's words, a day's lane under the timeline, and the report's card.

import { figure, h, icon, pager, refill } from "./dom.js";
import { live } from "./live.js";
import { roomLink } from "./tile.js";
import * as words from "./words.js";

const QUARTER_MS = 900_000;
const ROWS_AT_FIRST = 8;
const COLUMNS = {
  "No-shows": (room) => room.no_shows,
  Bookings: (room) => room.bookings,
  Booked: (room) => words.hours(room.hours_booked),
  "Used, not booked": (room) => words.hours(room.hours_unbooked),
  "Could be freed": (room) => words.hours(room.hours_freeable),
};

/** `quarters` are the day's, whose length changes with the clocks. */
export function bookingLane(bookings, quarters) {
  const [begin, length] = [Date.parse(quarters[0].start), quarters.length * QUARTER_MS];
  const share = (time) => Math.min(Math.max((Date.parse(time) - begin) / length, 0), 1);
  const bars = bookings.map((booking) =>
    h(booking.no_show ? "i.no-show" : "i", {
      title: `${times(booking, quarters)}: ${tell(booking)}`,
      "--from": share(booking.start),
      "--to": share(booking.held_until),
    }),
  );
  return h("div.lane", bars);
}

export function bookingList(bookings, quarters) {
  const item = (booking) =>
    h("li", icon("booked"), h("b", times(booking, quarters)), " ", tell(booking));
  return bookings.length ? h("ul.spells", bookings.map(item)) : h("p.note", "No bookings.");
}

/** Within the day that is shown. */
function times({ start, end }, quarters) {
  const clock = (time, otherwise) =>
    time.slice(0, 10) === quarters[0].start.slice(0, 10) ? time.slice(11, 16) : otherwise;
  return `${clock(start, "00:00")}–${clock(end, "24:00")}`;
}

function tell({ end, held_until: heldUntil, no_show: noShow }) {
  const freed = heldUntil !== end && `released at ${heldUntil.slice(11, 16)}`;
  return ["booked", noShow && "nobody came", freed].filter(Boolean).join(", ");
}

/** Nothing, unless some room's calendar was read. */
export function bookingsCard(report) {
  const rooms = report.rooms
    .filter((room) => room.bookings != null)
    .sort((a, b) => b.no_shows - a.no_shows || b.hours_booked - a.hours_booked);
  if (!rooms.length) return null;
  const table = h("table.rows");
  const pages = pager(draw, ROWS_AT_FIRST);

  function draw() {
    const header = ["Room", ...Object.keys(COLUMNS)].map((name) => h("th", { scope: "col" }, name));
    refill(table, h("thead", h("tr", header)), h("tbody", pages.take(rooms).map(row)));
  }

  draw();
  return h(
    "section.card.bookings",
    h("div.spread", h("h2", "Bookings"), h("small", `${words.plural(rooms.length, "calendar")} read`)),
    totals(rooms),
    table,
    pages.button,
    h(
      "p.note",
      "A booking is a no-show if there was no sign of anybody in its first minutes, the grace period. The sensor must have been listening for all of that time. Releasing frees the rest of the booking, but only in a room with a working motion sensor, and only if nobody was seen to come early.",
    ),
  );
}

function row(room) {
  const share = room.share_calendar_read;
  const partly = share < 0.9 && h("span.tag", `Calendar read for ${words.percent(share)}`);
  const unheard = room.not_judged === "too_little_heard" && h("span.tag", "Too little heard");
  return h(
    "tr",
    h("th", { scope: "row" }, roomLink(room), partly, unheard),
    Object.entries(COLUMNS).map(([name, cell]) => h("td", { "data-label": name }, cell(room))),
  );
}

function totals(rooms) {
  const sum = (field, some = rooms) => some.reduce((total, room) => total + room[field], 0);
  const withMotion = rooms.filter((room) => live.rooms.get(room.room)?.motion_working);
  const [freeable, freed] = [sum("hours_freeable"), sum("hours_freed")];
  const notes = [
    `${words.hours(sum("hours_freeable", withMotion))} in rooms with a motion sensor`,
    freed >= 0.1 && `${words.hours(freed)} more was freed`,
  ];
  return h(
    "dl.figures",
    figure("Booked", words.hours(sum("hours_booked")), words.plural(sum("bookings"), "booking")),
    figure(
      "No-shows",
      sum("no_shows").toLocaleString("en"),
      sum("bookings") > 0 && `${words.percent(sum("no_shows") / sum("bookings"))} of bookings`,
    ),
    figure("Used, not booked", words.hours(sum("hours_unbooked")), "in use with no booking"),
    figure("Could be freed", words.hours(freeable), notes.filter(Boolean).join("; ")),
  );
}
