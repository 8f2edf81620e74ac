// Whether use is rising or falling: week by week, and against the period before.

import { fill, h, problem } from "./dom.js";
import { get } from "./live.js";
import { roomLink } from "./tile.js";
import * as words from "./words.js";

const MOST_CHANGES = 3;
// More weeks than this leave no space for a figure on each, or for every date.
const MOST_FIGURES = 14;
const MOST_DATES = 5;

/** It fills itself in later, so that the rest of the report doesn't wait for it. */
export function trendCards(period) {
  const [weekly, compared] = [h("div.weekly"), h("div.compared")];
  const cards = h(
    "div.trend",
    { "aria-busy": "true" },
    h("section.card", h("h2", "Share in use, by week"), weekly),
    h("section.card", h("h2", "Against the period before"), compared),
  );
  get("trend", period)
    .then(({ weeks, before }) => {
      const nothing = "Nothing was heard on the chosen weekdays, in the chosen hours.";
      fill(weekly, weeks.length ? chart(weeks) : h("p.note", nothing));
      fill(compared, comparison(before));
    })
    .catch((error) => fill(weekly, problem(error)))
    .finally(() => cards.setAttribute("aria-busy", false));
  return cards;
}

function chart(weeks) {
  const highest = Math.max(...weeks.map((week) => week.share_in_use)) || 1;
  const [figureStep, dateStep] = [MOST_FIGURES, MOST_DATES].map((most) =>
    Math.ceil(weeks.length / most),
  );
  const bar = (week, at) => {
    const isLabelled = (step) => (weeks.length - 1 - at) % step === 0;
    const share = words.percent(week.share_in_use);
    const part = week.partial ? `, a part week, ${words.percent(week.share_heard)} heard` : "";
    const text = `Week of ${words.date(week.monday)}: ${share}${part}`;
    return h(
      week.partial ? "li.partial" : "li",
      { title: text, "--size": week.share_in_use / highest },
      h("span.unseen", text),
      h("b", { "aria-hidden": "true" }, isLabelled(figureStep) && share),
      h("i"),
      h("small", { "aria-hidden": "true" }, isLabelled(dateStep) && words.dayOfMonth(week.monday)),
    );
  };
  const key = " Hatched weeks are not over, or were only partly heard, so don't compare them.";
  return [
    h("ul.weeks", weeks.map(bar)),
    h("p.note", "Each week begins on Monday.", weeks.some((week) => week.partial) && key),
  ];
}

// From the figures as they are shown, so that the three agree.
const percent = (share) => Math.round(100 * share);
const points = (row) => percent(row.share_in_use) - percent(row.share_before);
const fromTo = (row) => `from ${percent(row.share_before)}% to ${percent(row.share_in_use)}%`;

function comparison(before) {
  const dates = words.dates(before);
  if (before.share_before == null)
    return h("p.note", `Too little of the same time was heard in ${dates} for a fair comparison.`);
  const change = points(before);
  const size = words.plural(Math.abs(change), "point");
  const course = change ? `went ${fromTo(before)}` : `stayed at ${percent(before.share_in_use)}%`;
  const changes = before.rooms
    .filter(points)
    .sort((a, b) => Math.abs(points(b)) - Math.abs(points(a)))
    .slice(0, MOST_CHANGES);
  return [
    h(
      "p.figure",
      h("b", change ? `${change > 0 ? "Up" : "Down"} ${size}` : "No change"),
      h("span", `The share in use ${course}.`),
    ),
    h(
      "ul.found",
      { "aria-label": "The rooms that changed most" },
      changes.map((room) => h("li", roomLink(room), " ", h("span", fromTo(room)))),
    ),
    h(
      "p.note",
      `Against ${dates}, for the same rooms, weekdays and hours. That covers ${words.percent(before.share_compared)} of the time heard.`,
    ),
  ];
}
