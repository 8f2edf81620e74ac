// Use: how each room was used over any dates and hours, and which deserve a second look.

import { figure, fill, h, heading, icon, pager, problem, refill } from "./dom.js";
import { get, live } from "./live.js";
import * as words from "./words.js";

const MOST_FINDINGS = 6;
const SHORT_NAMES = {
  "Typical group": "Typical",
  "Largest group": "Largest",
  "Time heard": "Heard",
};
// Each column's name, what it sorts by, and its cell.
const COLUMNS = [
  [
    "Room",
    words.label,
    (room) => [
      h("a", { href: words.link(room), dir: "auto" }, words.label(room)),
      h("small", words.floorName(room.floor)),
      verdicts(room),
    ],
  ],
  [
    "Share in use",
    (room) => room.share_in_use,
    (room) =>
      h(
        "span.meter",
        h("span", h("i", { "--size": room.share_in_use ?? 0 })),
        words.percent(room.share_in_use),
      ),
  ],
  ["In use", (room) => room.hours_in_use, (room) => words.hours(room.hours_in_use)],
  ["Typical group", (room) => room.typical_group, (room) => words.group(room.typical_group)],
  [
    "Largest group",
    (room) => room.peak_group,
    (room) => [
      words.group(room.peak_group),
      h("small", room.peak_group && room.peak_group < 10 && `(${room.peak_group_high ?? "10+"})`),
    ],
  ],
  ["Seats", (room) => room.capacity, (room) => room.capacity ?? "–"],
  ["Time heard", (room) => room.share_heard, (room) => words.percent(room.share_heard)],
];

export function verdicts(room) {
  return [
    room.too_big && h("span.tag.caution", "Too big"),
    room.rarely_used && h("span.tag.caution", "Rarely used"),
    room.includes_hold && h("span.tag", "Hours include the wait to turn free"),
    room.rarely_used == null && h("span.tag", "Too little heard"),
  ];
}

export function usePage(root, query) {
  const { today, working_hours: hours, time_zone: zone } = live.site;
  const monday = words.addDays(today, -((new Date(today).getUTCDay() + 6) % 7));
  const presets = [
    ["Last 7 days", words.addDays(today, -6), today],
    ["Last week", words.addDays(monday, -7), words.addDays(monday, -1)],
    ["Last 30 days", words.addDays(today, -29), today],
  ].map(([name, from, to]) => {
    const choose = () => {
      [fields.from.value, fields.to.value] = [from, to];
      load();
    };
    return { from, to, button: h("button", { type: "button", onclick: choose }, name) };
  });
  const asked = {
    from: presets[0].from,
    to: today,
    ...hours,
    days: "1,2,3,4,5",
    ...Object.fromEntries(query),
  };
  const fields = {
    from: h("input", { type: "date", value: asked.from }),
    to: h("input", { type: "date", value: asked.to }),
    start: quarterMenu(asked.start, 0),
    end: quarterMenu(asked.end === "00:00" ? "24:00" : asked.end, 1),
  };
  const days = words.WEEKDAYS.map((_, at) =>
    h("input", { type: "checkbox", value: at + 1, checked: asked.days.includes(at + 1) }),
  );
  const download = h("a.button", { download: "" }, icon("download"), "Export CSV");
  const [results, table] = [h("div.page"), h("table.rows")];
  const pages = pager(drawTable, 100);
  let [rooms, sortedBy, descending, latest] = [[], 1, true, null];
  fill(
    root,
    h(
      "div.top.spread",
      heading("Use", `Counts leave out silent people. Times are ${zone}.`),
      download,
    ),
    h(
      "form.card.period",
      { onchange: load, onsubmit: (event) => event.preventDefault() },
      h(
        "div.segments",
        { role: "group", "aria-label": "Dates" },
        presets.map((preset) => preset.button),
      ),
      h("div.pair", h("label", "From", fields.from), h("label", "To", fields.to)),
      h("div.pair", h("label", "Day starts", fields.start), h("label", "Day ends", fields.end)),
      h(
        "div.segments",
        { role: "group", "aria-label": "Days" },
        days.map((box, at) => h("label", box, words.WEEKDAYS[at])),
      ),
    ),
    results,
    h(
      "section.card.explained",
      h("h2", "Reading these figures"),
      h(
        "p",
        h("b", "Silent people are not counted. "),
        "A lecture to thirty reads as one, and somebody working quietly reads as no use, unless the room has a motion sensor. So hours and groups are a floor: visit a room before you shrink or close it.",
      ),
      h(
        "p",
        h("b", "In use "),
        "is time with talk or motion in the last minute. Time that no sensor heard is left out, never counted as empty. A room is judged only if half of the hours were heard.",
      ),
      h(
        "p",
        h("b", "Rarely used "),
        "is under 10% of the time heard. ",
        h("b", "Too big "),
        "means that no group filled over half of the seats, and nor did the high end of the range for nine tenths of the time in use. The highest that the range went is in brackets.",
      ),
    ),
  );

  async function load() {
    const chosen = Object.fromEntries(
      Object.entries(fields).map(([name, field]) => [name, field.value]),
    );
    chosen.days = days
      .filter((box) => box.checked)
      .map((box) => box.value)
      .join();
    latest = chosen;
    history.replaceState(null, "", `#/use?${new URLSearchParams(chosen)}`);
    download.href = `api/use.csv?${new URLSearchParams(chosen)}`;
    for (const { from, to, button } of presets)
      button.setAttribute("aria-pressed", from === chosen.from && to === chosen.to);
    results.setAttribute("aria-busy", true);
    const report = await get("use", chosen).catch((error) => error);
    if (latest !== chosen) return;
    results.setAttribute("aria-busy", false);
    download.hidden = report instanceof Error;
    if (report instanceof Error) return fill(results, problem(report));
    rooms = report.rooms;
    fill(
      results,
      totals(report),
      findings(rooms),
      h("section.card", h("h2", "Every room"), table, pages.button),
    );
    drawTable();
  }

  function drawTable() {
    const key = COLUMNS[sortedBy][1];
    const order = sortedBy
      ? (a, b) => (key(a) ?? -1) - (key(b) ?? -1)
      : (a, b) => words.compare(key(a), key(b));
    rooms.sort((a, b) => (descending ? order(b, a) : order(a, b)));
    const header = COLUMNS.map(([name], at) => {
      const sort = () => {
        [sortedBy, descending] = [at, at === sortedBy ? !descending : at > 0];
        drawTable();
      };
      const direction = at === sortedBy && (descending ? "descending" : "ascending");
      return h(
        "th",
        { scope: "col", "aria-sort": direction },
        h("button", { "data-key": name, onclick: sort }, name),
      );
    });
    const row = (room) =>
      h(
        "tr",
        COLUMNS.map(([name, , cell], at) =>
          at
            ? h("td", { "data-label": SHORT_NAMES[name] ?? name }, cell(room))
            : h("th", { scope: "row" }, cell(room)),
        ),
      );
    refill(table, h("thead", h("tr", header)), h("tbody", pages.take(rooms).map(row)));
  }

  load();
  return () => {};
}

function quarterMenu(chosen, first) {
  const times = Array.from({ length: 96 }, (_, at) =>
    [Math.floor((at + first) / 4), ((at + first) % 4) * 15]
      .map((n) => String(n).padStart(2, "0"))
      .join(":"),
  );
  return h(
    "select",
    times.map((time) => h("option", { selected: time === chosen }, time)),
  );
}

function totals({ rooms, hours }) {
  const sum = (field) => rooms.reduce((total, room) => total + room[field], 0);
  const [used, heard] = [sum("hours_in_use"), sum("hours_heard")];
  return h(
    "dl.figures",
    figure(
      "Rooms used",
      rooms.filter((room) => room.typical_group).length.toLocaleString("en"),
      `of ${words.plural(rooms.filter((room) => room.hours_in_use != null).length, "room")} heard`,
    ),
    figure("Hours in use", words.hours(heard ? used : null), "in all rooms together"),
    figure("Share in use", words.percent(heard ? used / heard : null), "of the time heard"),
    figure(
      "Time heard",
      words.percent(rooms.length ? sum("share_heard") / rooms.length : null),
      `of ${words.hours(hours)} a room`,
    ),
  );
}

function findings(rooms) {
  const list = (title, found, evidence, none) =>
    h(
      "section.card",
      h("h2", title, " ", found.length > 0 && h("span.count", found.length)),
      found.length
        ? h(
            "ul.found",
            found
              .slice(0, MOST_FINDINGS)
              .map((room) =>
                h(
                  "li",
                  h("a", { href: words.link(room), dir: "auto" }, words.label(room)),
                  " ",
                  h("span", evidence(room)),
                ),
              ),
          )
        : h("p.note", none),
      found.length > MOST_FINDINGS &&
        h("p.note", `${found.length - MOST_FINDINGS} more are marked in the table.`),
    );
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
      "Rarely used",
      rare,
      (room) =>
        `${words.hours(room.hours_in_use)} in use, ${words.percent(room.share_in_use)} of the time`,
      judged("rarely_used", "Too little was heard to say."),
    ),
    list(
      "Too big",
      big,
      (room) => `${words.seats(room)}, usually for ${room.usual_high} or fewer`,
      judged("too_big", "This needs a room's capacity, and an hour of its use."),
    ),
  );
}
