// Now: every room by floor, as free, in use or unknown.

import { fill, h, heading, icon, pager, refill } from "./dom.js";
import { live } from "./live.js";
import * as words from "./words.js";

const MOST_SEATS_DRAWN = 24;
const WALL_PX = 1800;
const MOST_ON_A_WALL = 150;

export function nowPage(root) {
  const tiles = new Map();
  const floors = h("div.floors");
  const pages = pager(() => update());
  const search = h("input", {
    type: "search",
    placeholder: "Find a room or floor",
    "aria-label": "Find a room or floor",
    oninput: () => update(),
  });
  const filters = Object.entries(words.STATES).map(([state, name]) => {
    const count = h("b");
    const choose = () => {
      only = only === state ? null : state;
      update();
    };
    return {
      state,
      count,
      button: h(`button.tally.${state}`, { onclick: choose }, icon(state), count, name),
    };
  });
  let [only, order, laidOut, fittedTo] = [null, [], null, 0];
  const tallies = h(
    "div.tallies",
    { role: "group", "aria-label": "Show only" },
    filters.map((f) => f.button),
  );
  fill(
    root,
    h("div.top", heading("Now"), tallies, search),
    floors,
    pages.button,
    h(
      "p.note",
      "Counts are of people who talk. Somebody working in silence can't be heard, so a free room may not be empty.",
    ),
  );

  function update(reordered) {
    if (reordered) order = [...live.rooms.values()].sort(byFloorAndName).map((room) => room.room);
    const wanted = search.value.trim().toLowerCase();
    const matches = (room) =>
      [room.room, room.name, words.floorName(room.floor)].some((text) =>
        text?.toLowerCase().includes(wanted),
      );
    const found = order.map((id) => live.rooms.get(id)).filter((room) => !wanted || matches(room));
    for (const { state, count, button } of filters) {
      count.textContent = found
        .filter((room) => words.stateOf(room) === state)
        .length.toLocaleString("en");
      button.setAttribute("aria-pressed", only === state);
    }
    const shown = pages.take(found.filter((room) => !only || words.stateOf(room) === only));
    for (const room of shown) {
      if (!tiles.has(room.room)) tiles.set(room.room, h("a", { href: words.link(room) }));
      drawTile(tiles.get(room.room), room);
    }
    const layout = JSON.stringify(shown.map((room) => room.room));
    if (reordered || layout !== laidOut) layOut(shown);
    laidOut = layout;
    if (reordered || fittedTo !== innerWidth * innerHeight) fitWall();
  }

  /** Nobody scrolls a wall screen, so its tiles take the largest size at which all show. */
  function fitWall() {
    fittedTo = innerWidth * innerHeight;
    if (innerWidth >= WALL_PX && order.length <= MOST_ON_A_WALL) {
      for (let percent = 130; percent >= 55; percent -= 5) {
        floors.style.zoom = percent / 100;
        if (document.documentElement.scrollHeight <= innerHeight) return;
      }
    }
    floors.style.zoom = 1;
  }

  function layOut(rooms) {
    const byFloor = new Map(rooms.map((room) => [room.floor, []]));
    for (const room of rooms) byFloor.get(room.floor).push(h("li", tiles.get(room.room)));
    const sections = [...byFloor].map(([floor, items]) => {
      const name = words.floorName(floor) ?? (byFloor.size > 1 ? "Other rooms" : "Rooms");
      return h("section.floor", h("h2", { dir: "auto" }, name), h("ul.tiles", items));
    });
    const nothing = order.length
      ? "No room matches."
      : "No sensor has reported yet. Rooms appear here as they do.";
    refill(floors, sections.length ? sections : h("p.card.empty", nothing));
  }

  return update;
}

const drawn = new WeakMap();

export function drawTile(tile, room) {
  const state = words.stateOf(room);
  const facts = [
    state,
    words.label(room),
    room.capacity,
    detail(room, state),
    room.participants,
    room.participants_high,
  ];
  if (drawn.get(tile) === JSON.stringify(facts)) return;
  drawn.set(tile, JSON.stringify(facts));
  tile.className = `tile ${state}`;
  fill(
    tile,
    h(
      "span.name",
      h("b", { dir: "auto", title: words.label(room) }, words.label(room)),
      " ",
      h("small", words.seats(room)),
    ),
    h(
      "span.state",
      icon(state),
      words.STATES[state],
      " ",
      state === "used" && h("b.people", words.people(room.participants)),
    ),
    h("span.detail", detail(room, state)),
    state === "used" && seatRow(room),
  );
}

function detail(room, state) {
  if (state === "unknown") return words.cause(room);
  const quiet = room.silent_minutes > 0 && `quiet ${words.duration(room.silent_minutes)}`;
  if (state === "free") return quiet ? `No talk for ${words.duration(room.silent_minutes)}` : "";
  const range = words.range(room);
  const people = range
    ? `${range} people`
    : room.participants === 1
      ? "1 person"
      : `${words.people(room.participants)} people`;
  return [people, room.motion && quiet ? "moving" : quiet].filter(Boolean).join(" · ");
}

/** A mark for each seat: taken, perhaps taken, or empty. */
function seatRow({ capacity, participants, participants_high: high }) {
  if (!capacity || capacity > MOST_SEATS_DRAWN) return null;
  const kind = (seat) =>
    seat < participants ? "i.taken" : seat < (high ?? capacity) ? "i.maybe" : "i";
  return h(
    "span.seats",
    { "aria-hidden": "true" },
    Array.from({ length: capacity }, (_, seat) => h(kind(seat))),
  );
}

function height(floor) {
  if (floor == null) return 1e6;
  if (/^(b\d*|lg|basement.*|lower ground.*)$/i.test(floor))
    return -Number(floor.match(/\d+/) ?? 0.5);
  if (/^(g|gf|eg|ground.*)$/i.test(floor)) return 0;
  return /^-?\d+$/.test(floor) ? Number(floor) : 1e5;
}

function byFloorAndName(a, b) {
  if (a.floor === b.floor) return words.compare(words.label(a), words.label(b));
  return height(a.floor) - height(b.floor) || words.compare(a.floor ?? "", b.floor ?? "");
}
