// One room: its state, a day's timeline, and its usual week.

import { figure, fill, h, heading, icon, problem, refill } from "./dom.js";
import { get, live } from "./live.js";
import { drawTile } from "./now.js";
import { verdicts } from "./use.js";
import * as words from "./words.js";

const RELOAD_MS = 20_000;
const QUARTER_MS = 900_000;

export function roomPage(root, query) {
  const id = query.get("room") ?? "";
  const known = live.rooms.get(id) ?? { room: id };
  const [tile, figures, findings] = [h("div"), h("dl.figures"), h("p.findings")];
  const [dayCard, weekCard] = [h("section.card"), h("section.card")];
  const title = heading(words.label(known), words.place(known));
  title.append(findings);
  let [date, loadedAt] = [null, 0];
  fill(
    root,
    h("a.back", { href: "#/now" }, icon("back"), "All rooms"),
    h("div.top", title, tile),
    figures,
    dayCard,
    weekCard,
  );

  async function load() {
    loadedAt = Date.now();
    const { today } = live.site;
    const asked = date;
    try {
      const [history, use] = await Promise.all([
        get("history", { room: id, date: date ?? today }),
        get("use", { room: id }),
      ]);
      if (asked !== date) return;
      refill(dayCard, dayHeader(history.date, today), timeline(history.quarters));
      fill(
        weekCard,
        h("h2", "A usual week"),
        h("p.note", "The percentage of each hour in use, over the last four weeks."),
        heatMap(history.heat_map),
      );
      fill(
        figures,
        use.rooms.map((room) => summary(room, use)),
      );
      fill(findings, use.rooms.map(verdicts));
    } catch (error) {
      fill(dayCard, problem(error));
    }
  }

  function dayHeader(shown, today) {
    const step = (days, name, text) => {
      const go = () => {
        const next = words.addDays(shown, days);
        date = next < today ? next : null;
        load();
      };
      const atEnd = days > 0 && shown >= today;
      return h(
        "button",
        { "data-key": name, "aria-label": text, "aria-disabled": String(atEnd), onclick: go },
        icon(name),
      );
    };
    return h(
      "div.spread",
      h("h2", shown === today ? "Today" : words.day(shown)),
      h("div.steps", step(-1, "back", "Day before"), step(1, "next", "Day after")),
    );
  }

  return () => {
    tile.hidden = !live.rooms.has(id);
    if (!tile.hidden) drawTile(tile, live.rooms.get(id));
    if (Date.now() - loadedAt > RELOAD_MS) load();
  };
}

function summary(room, use) {
  const high = room.peak_group && `perhaps up to ${room.peak_group_high ?? "10+"}`;
  return [
    figure(
      "In use, last 7 days",
      words.hours(room.hours_in_use),
      room.share_in_use != null && `${words.percent(room.share_in_use)} of time heard`,
    ),
    figure(
      "Typical group",
      words.group(room.typical_group),
      room.capacity && `in ${words.seats(room)}`,
    ),
    figure("Largest group", words.group(room.peak_group), high),
    figure("Time heard", words.percent(room.share_heard), `Mon–Fri, ${use.start}–${use.end}`),
  ];
}

const clock = (quarter) => quarter.start.slice(11, 16);

function kindOf(quarter) {
  if (quarter.in_use_s) return "used";
  if (quarter.heard_s) return "free";
  return Date.parse(quarter.start) + QUARTER_MS > Date.parse(live.site.now) ? "later" : "unknown";
}

function timeline(quarters) {
  const high = (quarter) => (quarter.peak ? (quarter.peak_high ?? 10) : 0);
  const top = 2 * Math.ceil(Math.max(4, ...quarters.map(high)) / 2);
  const columns = quarters.map((quarter) => {
    const kind = kindOf(quarter);
    const [hour, minute] = clock(quarter).split(":");
    const tick =
      minute === "00" && hour % 3 === 0 && h(hour % 6 ? "span.minor" : "span", clock(quarter));
    const title =
      kind === "used" &&
      `${clock(quarter)}: ${Math.round(quarter.in_use_s / 60)} min in use, about ${Math.round(quarter.group)} talking`;
    const bars = kind === "used" && [
      h("i.high", { "--size": high(quarter) / top }),
      h("i", { "--size": quarter.group / top }),
    ];
    return h(`div.${kind}`, { title }, bars, tick);
  });
  const key = (kind, text) => h("span", h(`i.${kind}`), text);
  return [
    h(
      "div.timeline",
      { "aria-hidden": "true" },
      h(
        "div.scale",
        [top, top / 2, 0].map((n) => h("span", words.people(n))),
      ),
      h("div.columns", columns),
    ),
    h(
      "p.legend",
      { "aria-hidden": "true" },
      key("used", "People talking"),
      key("high", "High end of the range"),
      key("unknown", "Not heard"),
    ),
    spells(quarters),
  ];
}

/** The timeline in words: each run of quarters in use, or not heard. */
function spells(quarters) {
  const runs = [];
  quarters.forEach((quarter, at) => {
    const kind = kindOf(quarter);
    if (runs.at(-1)?.kind !== kind) runs.push({ kind, begin: clock(quarter), seconds: 0, peak: 0 });
    const run = runs.at(-1);
    run.end = quarters[at + 1] ? clock(quarters[at + 1]) : "24:00";
    run.seconds += quarter.in_use_s;
    run.peak = Math.max(run.peak, quarter.peak);
  });
  const told = runs.filter((run) => run.kind === "used" || run.kind === "unknown");
  if (!told.length) return h("p.note", "No use was heard.");
  const text = (run) =>
    run.kind === "used"
      ? `${run.seconds < 7200 ? words.duration(run.seconds / 60) : words.hours(run.seconds / 3600)} in use, up to ${words.people(run.peak)} talking`
      : "not heard";
  return h(
    "ul.spells",
    told.map((run) => h("li", icon(run.kind), h("b", `${run.begin}–${run.end}`), " ", text(run))),
  );
}

function heatMap(days) {
  const cell = (share) => {
    if (share == null) return h("td.unknown", h("span.unseen", "not heard"));
    const value = Math.round(100 * share);
    return h(`td.heat${Math.ceil(value / 20)}`, value || h("span.unseen", "0"));
  };
  const hours = days[0].map((_, hour) => h("th", { scope: "col" }, String(hour).padStart(2, "0")));
  const rows = days.map((shares, at) =>
    h("tr", h("th", { scope: "row" }, words.WEEKDAYS[at]), shares.map(cell)),
  );
  return [
    h("table.heat", h("tbody", h("tr", h("th", h("span.unseen", "Hour")), hours), rows)),
    h(
      "p.legend",
      { "aria-hidden": "true" },
      h("span", h("i.heat0"), "Not used"),
      h("span", h("i.heat4"), "Often used"),
      h("span", h("i.unknown"), "Not heard"),
    ),
  ];
}
