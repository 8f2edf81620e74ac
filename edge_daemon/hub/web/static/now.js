// Now: every room by floor, as free, booked, in use, just used or unknown.

import * as address from "./address.js";
import { fill, h, heading, icon, pager, refill } from "./dom.js";
import { live } from "./live.js";
import { search } from "./search.js";
import { drawTile } from "./tile.js";
import * as words from "./words.js";

const WALL_PX = 1800;
const MOST_ON_A_WALL = 150;
const MOST_FLOORS_ACROSS = 4;

export const NOW_CHOICES = {
  find: address.anything,
  floor: address.anything,
  seats: (value) => /^\d+$/.test(value),
  show: address.oneOf(Object.keys(words.STATES)),
};

export function nowPage(root, query) {
  const tiles = new Map();
  const floors = h("div.floors");
  const pages = pager(() => update());
  const choices = Object.fromEntries(query);
  let [order, laidOut, fittedTo] = [[], null, null];

  function choose(name, value) {
    choices[name] = value;
    address.keep("now", choices);
    update();
  }

  const field = (tag, name, attributes) =>
    h(tag, {
      value: choices[name],
      oninput: ({ target }) => choose(name, target.value),
      ...attributes,
    });
  const floorMenu = field("select", "floor", { "aria-label": "Floor" });
  const seatMenu = field("select", "seats", { "aria-label": "Seats" });
  const prompt = "Find a room or floor";
  const searchBox = field("input", "find", {
    type: "search",
    placeholder: prompt,
    "aria-label": prompt,
  });
  const filters = Object.entries(words.STATES).map(([state, name]) => {
    const count = h("b");
    const toggle = () => choose("show", choices.show === state ? null : state);
    const button = h(`button.tally.${state}`, { onclick: toggle }, icon(state), count, name);
    return { state, count, button };
  });
  const tallies = h(
    "div.tallies",
    { role: "group", "aria-label": "Show only" },
    filters.map((filter) => filter.button),
  );
  fill(
    root,
    h("div.top", heading("Now"), tallies, h("div.finders", floorMenu, seatMenu, searchBox)),
    floors,
    pages.button,
    h(
      "p.note",
      "The sensor counts people who talk. It also shows that a silent person is there, from sounds such as typing. Somebody who keeps still can go unheard, so a free room may not be empty.",
    ),
  );

  function update(reordered) {
    if (reordered) {
      const rooms = [...live.rooms.values()].sort(byFloorAndName);
      order = rooms.map((room) => room.room);
      const sizes = rooms.map((room) => room.capacity).sort((a, b) => a - b);
      const floorIds = rooms.map((room) => room.floor);
      fillMenu(floorMenu, "All floors", floorIds, choices.floor, words.floorName);
      fillMenu(seatMenu, "Any size", sizes, choices.seats, (seats) => `${seats}+ seats`);
    }
    const suitable = order
      .map((id) => live.rooms.get(id))
      .filter((room) => !choices.floor || room.floor === choices.floor)
      .filter((room) => !choices.seats || room.capacity >= Number(choices.seats));
    const found = search(suitable, choices.find);
    const inState = (state) => found.filter((room) => words.stateOf(room) === state);
    for (const { state, count, button } of filters) {
      count.textContent = inState(state).length.toLocaleString("en");
      if (state === "booked")
        button.hidden = choices.show !== state && suitable.every((room) => room.calendar_read == null);
      button.setAttribute("aria-pressed", choices.show === state);
    }
    const shown = pages.take(choices.show ? inState(choices.show) : found);
    for (const room of shown) {
      if (!tiles.has(room.room)) tiles.set(room.room, h("a", { href: words.link(room) }));
      drawTile(tiles.get(room.room), room);
    }
    const layout = JSON.stringify(shown.map((room) => room.room));
    if (reordered || layout !== laidOut) layOut(shown);
    laidOut = layout;
    if (fittedTo !== sizeOfPage()) fitWall(shown.length);
    fittedTo = sizeOfPage();
  }

  const sizeOfPage = () => [innerWidth, innerHeight, document.body.offsetHeight].join();

  /** Nobody scrolls a wall screen, so floors stand side by side if that makes the tiles larger. */
  function fitWall(rooms) {
    if (innerWidth >= WALL_PX && rooms <= MOST_ON_A_WALL) {
      const mostAcross = Math.min(MOST_FLOORS_ACROSS, floors.childElementCount);
      for (let percent = 130; percent >= 50; percent -= 5) {
        for (let across = 1; across <= mostAcross; across++) {
          Object.assign(floors.style, { zoom: percent / 100, columnCount: across });
          if (document.documentElement.scrollHeight <= innerHeight) return;
        }
      }
    }
    Object.assign(floors.style, { zoom: 1, columnCount: "auto" });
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
    fittedTo = null;
  }

  return update;
}

/** Offers each value once, and what the address chose even if no room has it. */
export function fillMenu(menu, all, values, chosen, name) {
  const offered = [...new Set([...values, chosen].filter(Boolean).map(String))];
  const options = offered.map((value) => h("option", { value }, name(value)));
  fill(menu, h("option", { value: "" }, all), options);
  menu.value = chosen ?? "";
  menu.hidden = !offered.length;
}

function height(floor) {
  if (floor == null) return 1e6;
  if (/^(b\d*|lg|basement.*|lower ground.*)$/i.test(floor))
    return -Number(floor.match(/\d+/) ?? 0.5);
  if (/^(g|gf|eg|ground.*)$/i.test(floor)) return 0;
  return /^-?\d+$/.test(floor) ? Number(floor) : 1e5;
}

export function byFloorAndName(a, b) {
  if (a.floor === b.floor) return words.compare(words.label(a), words.label(b));
  return height(a.floor) - height(b.floor) || words.compare(a.floor ?? "", b.floor ?? "");
}
