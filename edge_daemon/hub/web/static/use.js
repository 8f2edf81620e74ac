// Use: how each room was used over any dates and hours, and which deserve a second look.

import * as address from "./address.js";
import { bookingsCard } from "./bookings.js";
import { figure, fill, h, heading, icon, pager, problem, refill } from "./dom.js";
import { RETRY_MS, get, live } from "./live.js";
import { PERIOD_CHOICES, hoursCovered, periodForm } from "./period.js";
import { roomLink } from "./tile.js";
import { trendCards } from "./trend.js";
import { VERDICTS, verdicts } from "./verdicts.js";
import * as words from "./words.js";

const MOST_FINDINGS = 6;
const FIRST_SORT = "-share";
// By the name that sorts by them in the address. On a phone, a cell has the short name.
const COLUMNS = {
  room: {
    name: "Room",
    value: words.label,
    cell: (room) => [roomLink(room), h("small", words.floorName(room.floor)), verdicts(room)],
  },
  share: {
    name: "Share in use",
    value: (room) => room.share_in_use,
    cell: (room) =>
      h(
        "span.meter",
        h("span", h("i", { "--size": room.share_in_use ?? 0 })),
        words.percent(room.share_in_use),
      ),
  },
  hours: {
    name: "In use",
    value: (room) => room.hours_in_use,
    cell: (room) => words.hours(room.hours_in_use),
  },
  typical: {
    name: "Typical group",
    short: "Typical",
    value: (room) => room.typical_group,
    cell: (room) => group(room, room.typical_group),
  },
  largest: {
    name: "Largest group",
    short: "Largest",
    value: (room) => room.peak_group,
    cell: (room) => {
      const hasRange = room.peak_group && room.peak_group < 10 && !room.at_least;
      const high = h("small", hasRange && `(${room.peak_group_high ?? "10+"})`);
      return [group(room, room.peak_group), high];
    },
  },
  seats: { name: "Seats", value: (room) => room.capacity, cell: (room) => room.capacity ?? "–" },
  heard: {
    name: "Time heard",
    short: "Heard",
    value: (room) => room.share_heard,
    cell: (room) => words.percent(room.share_heard),
  },
};

export const USE_CHOICES = {
  // The hub checks these.
  ...Object.fromEntries(PERIOD_CHOICES.map((name) => [name, address.anything])),
  sort: address.oneOf(Object.keys(COLUMNS).flatMap((name) => [name, `-${name}`])),
  verdict: address.oneOf(Object.keys(VERDICTS)),
};

const group = (room, count) => [
  room.at_least && count && h("span.at-least", "at least "),
  room.at_least && count ? count : words.group(count),
];

export function usePage(root, query) {
  // The address goes to the hub as it is, and the form then shows how the hub read it.
  let period = Object.fromEntries([...query].filter(([name]) => PERIOD_CHOICES.includes(name)));
  let [rooms, sort, latest, retryAt] = [[], query.get("sort") || FIRST_SORT, null, Infinity];
  let formShowsPeriod = false;
  const chooser = periodForm((chosen) => {
    [period, formShowsPeriod] = [chosen, true];
    remember();
    load();
  });
  const download = h("a.button", { download: "", hidden: "" }, icon("download"), "Export CSV");
  const printButton = h("button", { onclick: () => print() }, "Print");
  const [results, table] = [h("div.page"), h("table.rows")];
  const noRows = h("p.note", "No room matches.");
  const pages = pager(drawTable, 100);
  const verdict = h(
    "select",
    { "aria-label": "Verdict", onchange: () => listOnly(verdict.value) },
    h("option", { value: "" }, "All rooms"),
    Object.entries(VERDICTS).map(([value, [name]]) => h("option", { value }, name)),
  );
  verdict.value = query.get("verdict") ?? "";
  const everyRoom = h(
    "section.card",
    h("div.spread", h("h2", "Every room"), verdict),
    table,
    noRows,
    pages.button,
  );
  const subtitle = `Groups leave out silent people. Times are ${live.site.time_zone}.`;
  fill(
    root,
    h("div.top.spread", heading("Use", subtitle), h("div.actions", printButton, download)),
    chooser.form,
    results,
    explanation(),
  );

  function remember() {
    address.keep("use", { ...period, sort: sort !== FIRST_SORT && sort, verdict: verdict.value });
  }

  function listOnly(name) {
    verdict.value = name;
    remember();
    drawTable();
    verdict.focus();
  }

  async function load() {
    const answer = get("use", period);
    // While it only tries again, the error stays as it is.
    results.setAttribute("aria-busy", retryAt === Infinity);
    [latest, retryAt] = [answer, Infinity];
    const report = await answer.catch((error) => error);
    if (latest !== answer) return;
    results.setAttribute("aria-busy", false);
    download.hidden = report instanceof Error;
    if (report instanceof Error) {
      if (report.mayPass) retryAt = Date.now() + RETRY_MS;
      return fill(results, problem(report));
    }
    if (!formShowsPeriod) chooser.show(report);
    download.href = `api/use.csv?${new URLSearchParams(period)}`;
    rooms = report.rooms;
    const covered = h("p.on-paper", `${words.dates(report)}, ${hoursCovered(report)}`);
    const summary = [covered, totals(report), trendCards(period), findings(report, listOnly)];
    fill(results, summary, everyRoom, bookingsCard(report));
    drawTable();
  }

  function drawTable() {
    const [descending, sortedBy] = [sort.startsWith("-"), sort.replace("-", "")];
    const { value } = COLUMNS[sortedBy];
    const order =
      sortedBy === "room"
        ? (a, b) => words.compare(value(a), value(b))
        : (a, b) => (value(a) ?? -1) - (value(b) ?? -1);
    const listed = rooms.filter(VERDICTS[verdict.value]?.[1] ?? Boolean);
    listed.sort((a, b) => (descending ? order(b, a) : order(a, b)));
    const header = Object.entries(COLUMNS).map(([key, { name }]) => {
      const choose = () => {
        const downwards = key === sortedBy ? !descending : key !== "room";
        sort = downwards ? `-${key}` : key;
        remember();
        drawTable();
      };
      const direction = key === sortedBy && (descending ? "descending" : "ascending");
      return h(
        "th",
        { scope: "col", "aria-sort": direction },
        h("button", { "data-key": name, onclick: choose }, name),
      );
    });
    const row = (room) =>
      h(
        "tr",
        Object.values(COLUMNS).map(({ name, short, cell }, at) =>
          at
            ? h("td", { "data-label": short ?? name }, cell(room))
            : h("th", { scope: "row" }, cell(room)),
        ),
      );
    noRows.hidden = listed.length > 0;
    refill(table, h("thead", h("tr", header)), h("tbody", pages.take(listed).map(row)));
  }

  load();
  return () => Date.now() >= retryAt && load();
}

function explanation() {
  return h(
    "section.card.explained",
    h("h2", "Reading these figures"),
    h(
      "p",
      h("b", "Silent people are not counted. "),
      "A lecture to thirty reads as one. One microphone can't size a group, so its figures say “at least”. Visit a room before you shrink or close it.",
    ),
    h(
      "p",
      h("b", "In use "),
      "is time with talk, quiet work or motion. Time that no sensor heard is left out, never counted as empty. A room is judged only if half of the hours were heard.",
    ),
    h(
      "p",
      h("b", "Rarely used "),
      "is under 10% of the time heard. ",
      h("b", "Too big "),
      "means that no group filled over half of the seats, even allowing for the sensor's usual doubt. A figure in brackets is the most that the largest group may have been.",
    ),
  );
}

function totals({ rooms, hours }) {
  const sum = (field) => rooms.reduce((total, room) => total + room[field], 0);
  const [used, heard] = [sum("hours_in_use"), sum("hours_heard")];
  // Hours are rounded, so in a site's first minutes their ratio would differ from the rooms' shares.
  const share = rooms.reduce((total, room) => total + room.share_in_use * room.hours_heard, 0) / heard;
  return h(
    "dl.figures",
    figure(
      "Rooms used",
      rooms.filter((room) => room.typical_group || room.hours_in_use).length.toLocaleString("en"),
      `of ${words.plural(rooms.filter((room) => room.hours_in_use != null).length, "room")} heard`,
    ),
    figure("Hours in use", words.hours(heard ? used : null), "in all rooms together"),
    figure("Share in use", words.percent(heard ? share : null), "of the time heard"),
    figure(
      "Time heard",
      words.percent(rooms.length ? sum("share_heard") / rooms.length : null),
      `of ${words.hours(hours)} a room`,
    ),
  );
}

function findings(report, listOnly) {
  const { rooms } = report;
  const list = (verdict, found, evidence, none) => {
    const item = (room) => h("li", roomLink(room), " ", h("span", evidence(room)));
    const count = found.length > 0 && h("span.count", found.length);
    const listAll = () => listOnly(verdict);
    return h(
      "section.card",
      h("div.spread", h("h2", VERDICTS[verdict][0], " ", count), h("small", hoursCovered(report))),
      found.length ? h("ul.found", found.slice(0, MOST_FINDINGS).map(item)) : h("p.note", none),
      found.length > MOST_FINDINGS &&
        h("button.more", { onclick: listAll }, `List all ${found.length}`),
    );
  };
  const rare = rooms
    .filter((room) => room.rarely_used)
    .sort((a, b) => a.share_in_use - b.share_in_use);
  const big = rooms.filter((room) => room.too_big).sort((a, b) => b.capacity - a.capacity);
  const judged = (field, otherwise) =>
    rooms.some((room) => room[field] != null)
      ? "None of the rooms that could be judged."
      : otherwise;
  return h(
    "div.halves",
    list(
      "rarely_used",
      rare,
      (room) =>
        `${words.hours(room.hours_in_use)} in use, ${words.percent(room.share_in_use)} of the time`,
      judged("rarely_used", "Too little was heard to say."),
    ),
    list(
      "too_big",
      big,
      (room) => `${words.seats(room)}, usually for ${room.usual_high} or fewer`,
      judged("too_big", "No room's size can be judged. The table says why."),
    ),
  );
}
