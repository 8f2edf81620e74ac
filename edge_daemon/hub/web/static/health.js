// Health: which sensors need somebody, what to do, and what the rest run and cost.

import { differences } from "./differences.js";
import { figure, fill, h, heading, icon, pager, problem, refill, withCommands } from "./dom.js";
import { live, post } from "./live.js";
import { roomLink } from "./tile.js";
import * as words from "./words.js";

const MOST_KINDS = 12;
const NAMES = { ...words.TROUBLES, ok: "Working", resting: "Resting", waiting: "Waiting" };
const MEANINGS = {
  deaf: "connected, but can't hear",
  silent: "stopped reporting",
  never_seen: "listed, but never connected",
};
// By the first word of a fault's code.
const FAULTY_PARTS = {
  array: "Its array is faulty",
  calendar: "Its calendar can't be read",
  motion: "A motion sensor is faulty",
  release: "A no-show was not released",
  state: "It can't save its state",
};

export function healthPage(root) {
  const [figures, attention, fleet, sensors] = [
    h("dl.figures"),
    h("div"),
    h("div.halves"),
    h("div"),
  ];
  const [troublePages, sensorPages] = [pager(() => update(), 50), pager(() => update(), 50)];
  const [settings, settingsPages] = [h("div"), pager(() => update(), 20)];
  const drawn = new Map();
  let order = [];
  fill(
    root,
    h("div.top", heading("Health")),
    figures,
    h("section.card", h("h2", "Needs attention"), attention, troublePages.button),
    h("section.card", h("h2", "Rooms that differ"), settings, settingsPages.button),
    fleet,
    h(
      "section.card",
      h("h2", "Every sensor"),
      sensors,
      sensorPages.button,
      h(
        "p.note",
        "Memory and power show for sensors that have outputs.diagnostics on. Power is the whole machine's, so rooms that share one show the same figure.",
      ),
    ),
  );

  function redraw(element, ...children) {
    // Only a real change may disturb somebody who is selecting a command to copy.
    const copies = children
      .flat()
      .map((child) => child?.outerHTML)
      .join();
    if (drawn.get(element) !== copies) refill(element, ...children);
    drawn.set(element, copies);
  }

  function update(reordered) {
    if (reordered)
      order = [...live.rooms.values()]
        .sort((a, b) => words.compare(words.label(a), words.label(b)))
        .map((room) => room.room);
    const rooms = order.map((id) => live.rooms.get(id));
    const count = (health) =>
      live.lost ? "–" : rooms.filter((room) => room.health === health).length.toLocaleString("en");
    const troubled = troublePages.take(
      rooms.filter((room) => room.fix).sort((a, b) => rank(a) - rank(b)),
    );
    const allWell = rooms.length && !live.lost && !rooms.some((room) => room.health === "waiting");
    redraw(
      figures,
      figure("Working", count("ok"), `of ${words.plural(rooms.length, "room")}`),
      Object.entries(words.TROUBLES).map(([health, name]) =>
        figure(name, count(health), MEANINGS[health]),
      ),
    );
    const nothing = allWell
      ? "Every sensor is well."
      : "No sensor is known to be in trouble, but some have yet to report.";
    const items = [...hubProblems().map(hubTrouble), ...troubled.map(trouble)];
    redraw(attention, items.length ? h("ul.troubles", items) : h("p.note", nothing));
    redraw(
      fleet,
      h("section.card", tally("Releases", rooms, "version"), tally("Models", rooms, "model")),
      hub(),
    );
    redraw(settings, differences(rooms, settingsPages));
    redraw(sensors, sensorTable(rooms, sensorPages));
  }

  return update;
}

const rank = (room) => [...Object.keys(words.TROUBLES), room.health].indexOf(room.health);

function status(room) {
  if (live.lost) return h("span.tag", icon("unknown"), "Unknown");
  if (room.health in words.TROUBLES) return h("span.tag.bad", icon("warning"), NAMES[room.health]);
  if (room.faults.length) return h("span.tag.caution", icon("warning"), "Fault");
  if (room.clock_error_s) return h("span.tag.caution", icon("warning"), "Wrong clock");
  return room.health === "ok"
    ? h("span.tag.good", icon("free"), NAMES.ok)
    : h("span.tag", icon("unknown"), NAMES[room.health]);
}

export const hubProblems = () => [live.site.history_problem, ...live.site.warnings].filter(Boolean);

const hubTrouble = (text) => h("li.own", h("b", "This hub"), h("p", withCommands(text)));

function trouble(room) {
  const isDown = room.health in words.TROUBLES;
  const minutes = room.since && (Date.parse(live.site.now) - Date.parse(room.since)) / 60_000;
  const since = room.since && `Since ${words.moment(room.since)} (${words.duration(minutes)})`;
  return h(
    "li",
    h(
      "div",
      roomLink(room),
      " ",
      status(room),
      h("small", [words.floorName(room.floor), room.name && room.room].filter(Boolean).join(" · ")),
    ),
    h("div", h("b", isDown ? words.cause(room) : cautions(room)), isDown && h("small", since)),
    h(
      "div",
      h("p", withCommands(room.fix)),
      !room.listed && room.health === "silent" && retireButton(room),
    ),
  );
}

function cautions(room) {
  const parts = room.faults.map(({ code }) => FAULTY_PARTS[code.split("_")[0]] ?? "It has a fault");
  return [...new Set(parts), ...(room.clock_error_s ? [clockError(room)] : [])].join(". ");
}

function clockError({ clock_error_s: seconds }) {
  const size = Math.abs(seconds);
  const amount = size < 120 ? `${size}\u00a0s` : words.duration(size / 60);
  return `Its clock is ${amount} ${seconds > 0 ? "fast" : "slow"}`;
}

/** It asks no question: the history stays, and the room returns if its sensor does. */
function retireButton(room) {
  const outcome = h("div");
  const retire = () =>
    post("retire", { room: room.room }).catch((error) => fill(outcome, problem(error)));
  const name = `Retire ${words.label(room)}`;
  return h(
    "div.retire",
    h("button", { "data-key": name, "aria-label": name, onclick: retire }, "Retire"),
    h("small", "If it is gone for good. Its history stays."),
    outcome,
  );
}

function tally(title, rooms, field) {
  const common = words.byFrequency(rooms.map((room) => room[field])).slice(0, MOST_KINDS);
  const items = common.map(([value, count]) =>
    h("li", h("code", value), " ", h("span", words.plural(count, "sensor"))),
  );
  return [
    h("h2", title),
    items.length ? h("ul.found", items) : h("p.note", "No sensor has said yet."),
  ];
}

function hub() {
  const { version, connection, history_problem: history, bacnet_device: device } = live.site;
  const points = device != null && [
    `Device ${device} · `,
    h("a", { href: "api/points.csv", download: "" }, "Points list (CSV)"),
  ];
  const alerts = live.site.alerts ? "On" : "Off";
  const facts = {
    Release: version,
    Broker: connection,
    History: history ? "Not recording" : "Recording",
    Alerts: live.site.alerts_failing ? "Not getting through" : alerts,
    BACnet: points || "Off",
  };
  const items = Object.entries(facts).map(([name, value]) =>
    h("li", h("b", name), " ", h("span", value)),
  );
  return h(
    "section.card",
    h("h2", "This hub"),
    live.lost ? h("p.note", "It doesn't answer.") : h("ul.found", items),
  );
}

function sensorTable(rooms, pages) {
  const amount = (value, digits, unit) => value != null && `${value.toFixed(digits)} ${unit}`;
  const everyColumn = {
    Health: (room) => [
      status(room),
      !live.lost && room.health === "resting" && h("span.why", words.causeAndSince(room)),
    ],
    Release: (room) => room.version,
    Memory: (room) => amount(room.memory_mb, 0, "MB"),
    Power: (room) => amount(room.power_w, 1, "W"),
  };
  const columns = Object.entries(everyColumn).filter(([, cell]) => rooms.some(cell));
  const cells = (room) =>
    columns.map(([name, cell]) => h("td", { "data-label": name }, cell(room) || "–"));
  return h(
    "table.rows.sensors",
    h(
      "thead",
      h(
        "tr",
        ["Room", ...columns.map(([name]) => name)].map((name) => h("th", { scope: "col" }, name)),
      ),
    ),
    h(
      "tbody",
      pages
        .take(rooms)
        .map((room) => h("tr", h("th", { scope: "row" }, roomLink(room)), cells(room))),
    ),
  );
}
