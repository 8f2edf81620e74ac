// One room: its state, its last seven days, a day's timeline, and its usual week.

import * as address from "./address.js";
import { figure, fill, h, heading, icon, problem } from "./dom.js";
import { RETRY_MS, get, live } from "./live.js";
import { ALL_HOURS } from "./period.js";
import { drawTile } from "./tile.js";
import { heatMap, timeline } from "./timeline.js";
import { verdicts } from "./verdicts.js";
import * as words from "./words.js";

const RELOAD_MS = 20_000;

export const ROOM_CHOICES = { room: address.anything, date: address.anything };

export function roomPage(root, query) {
  const id = query.get("room") ?? "";
  const [tile, figures, findings] = [h("div"), h("dl.figures"), h("p.findings")];
  const [dayName, day, weekCard] = [h("h2"), h("div.day"), h("section.card")];
  const [title, air] = [h("div"), h("span")];
  // No date means today, whichever day that becomes.
  let [date, dueAt, latest] = [query.get("date") || null, 0, null];
  const picker = h("input", {
    type: "date",
    "aria-label": "Date",
    // While a year is being typed, the date is out of range.
    min: "2000-01-01",
    onchange: () => picker.value && !picker.validity.rangeUnderflow && choose(picker.value),
  });
  const step = (days, name, text) => {
    const go = () => choose(words.addDays(picker.value || live.site.today, days));
    return h("button", { "aria-label": text, onclick: go }, icon(name));
  };
  const [before, after] = [step(-1, "back", "Day before"), step(1, "next", "Day after")];
  const name = (room) => {
    fill(title, heading(words.label(room), words.place(room)), findings);
  };
  name(live.rooms.get(id) ?? { room: id });
  fill(
    root,
    h("a.back", { href: address.linkBack("now") }, icon("back"), "All rooms"),
    h("div.top", title, tile),
    figures,
    h("section.card", h("div.spread", dayName, h("div.steps", before, picker, after)), day),
    weekCard,
    h("p.facts", air, h("a", { href: address.link("notice", { room: id }) }, "Notice for occupants")),
  );

  function choose(chosen) {
    date = chosen < live.site.today ? chosen : null;
    picker.value = date ?? live.site.today;
    address.keep("room", { room: id, date });
    load();
  }

  async function load() {
    const { today } = live.site;
    const answers = Promise.all([
      get("history", { room: id, date: date ?? today }),
      get("use", { room: id, ...ALL_HOURS }),
      get("use", { room: id }),
    ]);
    [latest, dueAt] = [answers, Date.now() + RELOAD_MS];
    const answer = await answers.catch((error) => error);
    if (latest !== answers) return;
    if (answer instanceof Error) {
      if (answer.mayPass) dueAt = Date.now() + RETRY_MS;
      return fill(day, problem(answer));
    }
    const [history, always, working] = answer;
    if (picker !== document.activeElement) picker.value = history.date;
    picker.max = today;
    after.setAttribute("aria-disabled", history.date >= today);
    fill(dayName, history.date === today ? "Today" : words.day(history.date));
    fill(day, timeline(history.quarters, history.bookings));
    fill(
      weekCard,
      h("h2", "A usual week"),
      h("p.note", "The percentage of each hour in use, over the last four weeks."),
      heatMap(history),
    );
    const [[week], [workingWeek]] = [always.rooms, working.rooms];
    if (week && !live.rooms.has(id)) name(week);
    fill(figures, week && summary(week, workingWeek));
    fill(findings, workingWeek && tags(week, workingWeek));
  }

  return () => {
    tile.hidden = !live.rooms.has(id);
    if (!tile.hidden) drawTile(tile, live.rooms.get(id));
    fill(air, !tile.hidden && !live.lost && ventilation(live.rooms.get(id)));
    if (Date.now() >= dueAt) load();
  };
}

const ventilation = (room) => `Ventilate for ${words.persons(room.ventilate_for)} now`;

/** Verdicts are about working hours, so they say little of a room that is used at other times. */
function tags(week, workingWeek) {
  const [all, working] = [week.hours_in_use, workingWeek.hours_in_use ?? 0];
  if (all - working > Math.max(working, 1))
    return h("span.tag", "Used mostly outside working hours");
  return verdicts(workingWeek, " in working hours");
}

function summary(week, workingWeek) {
  const working = workingWeek?.hours_in_use;
  const typical = week.at_least ? "one microphone may miss some" : null;
  const largest = typical ?? `perhaps up to ${week.peak_group_high ?? "10+"}`;
  return [
    figure(
      "In use, last 7 days",
      words.hours(week.hours_in_use),
      working != null && `${words.hours(working)} in working hours`,
    ),
    figure(
      "Typical group",
      words.group(week.typical_group, week.at_least),
      typical ?? (week.capacity && `in ${words.seats(week)}`),
    ),
    figure(
      "Largest group",
      words.group(week.peak_group, week.at_least),
      week.peak_group && largest,
    ),
    figure("Time heard", words.percent(week.share_heard), "of all hours, day and night"),
  ];
}
