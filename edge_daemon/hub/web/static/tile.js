// A room's tile: whether anybody is there, and how many as far as that is known.

import { fill, h, icon } from "./dom.js";
import * as words from "./words.js";

const MOST_SEATS_DRAWN = 24;
const drawn = new WeakMap();

export const roomLink = (room) =>
  h("a", { href: words.link(room), dir: "auto" }, words.label(room));

export function drawTile(tile, room) {
  const state = words.stateOf(room);
  const counted = state === "used" && room.basis !== "presence";
  const [label, text] = [words.label(room), detail(room, state)];
  const booking = words.booking(room);
  const facts = JSON.stringify([
    [state, label, text, booking],
    [room.capacity, room.participants, room.participants_high],
  ]);
  if (drawn.get(tile) === facts) return;
  drawn.set(tile, facts);
  tile.className = `tile ${state}`;
  tile.classList.toggle("no-show", Boolean(room.booking?.no_show));
  const name = state === "booked" ? booking : words.STATES[state];
  const count = words.group(room.participants, room.basis === "voices");
  fill(
    tile,
    h("span.name", h("b", { dir: "auto" }, label), " ", h("small", words.seats(room))),
    h("span.state", icon(state), name, " ", counted && h("b.people", count)),
    h("span.detail", text),
    booking && state !== "booked" && h("span.booking", booking),
    counted && seatRow(room),
  );
}

function detail(room, state) {
  if (state === "unknown") return words.causeAndSince(room);
  if (room.reason === "motion_only") return "Quiet hours: motion sensor only";
  if (state === "held") return "No sign of anybody now";
  const silence = room.silent_minutes > 0 && words.duration(room.silent_minutes);
  if (state === "free" || state === "booked") return silence ? `No talk for ${silence}` : "";
  if (room.basis === "presence") return "Somebody is there";
  return [howMany(room), silence && (room.motion ? "moving" : `quiet ${silence}`)]
    .filter(Boolean)
    .join(" · ");
}

function howMany(room) {
  if (room.basis === "voices") return `At least ${words.persons(room.participants)}`;
  const range = words.range(room);
  if (range) return `${range} people`;
  return room.participants === 1 ? "1 person" : `${words.people(room.participants)} people`;
}

/** A mark for each seat: taken, perhaps taken, or empty. */
function seatRow({ capacity, participants, participants_high: high, basis }) {
  if (!capacity || capacity > MOST_SEATS_DRAWN) return null;
  const most = basis === "voices" ? capacity : (high ?? capacity);
  const kind = (seat) => (seat < participants ? "i.taken" : seat < most ? "i.maybe" : "i");
  return h(
    "span.seats",
    { "aria-hidden": "true" },
    Array.from({ length: capacity }, (_, seat) => h(kind(seat))),
  );
}
