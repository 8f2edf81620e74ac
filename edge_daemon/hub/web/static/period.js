// The form that chooses a report's dates, hours and weekdays.

import { h } from "./dom.js";
import { live } from "./live.js";
import * as words from "./words.js";

export const ALL_HOURS = { start: "00:00", end: "24:00", days: "1,2,3,4,5,6,7" };
export const PERIOD_CHOICES = ["from", "to", "start", "end", "days"];

/** `onChange` gets the choice as the API takes it. `show` takes a report, as the API gives it. */
export function periodForm(onChange) {
  const fields = {
    from: h("input", { type: "date" }),
    to: h("input", { type: "date" }),
    start: quarterMenu(0),
    end: quarterMenu(1),
  };
  const days = words.WEEKDAYS.map((_, at) => h("input", { type: "checkbox", value: at + 1 }));
  const presets = presetDates().map(([name, from, to]) => {
    const choose = () => {
      [fields.from.value, fields.to.value] = [from, to];
      changed();
    };
    return { from, to, button: h("button", { type: "button", onclick: choose }, name) };
  });

  function changed() {
    const values = Object.entries(fields).map(([name, field]) => [name, field.value]);
    const checked = days.filter((box) => box.checked).map((box) => box.value);
    markPreset();
    onChange({ ...Object.fromEntries(values), days: checked.join() });
  }

  function markPreset() {
    for (const { from, to, button } of presets)
      button.setAttribute("aria-pressed", from === fields.from.value && to === fields.to.value);
  }

  function show(period) {
    const values = { ...period, end: endOf(period) };
    for (const [name, field] of Object.entries(fields)) field.value = values[name];
    for (const box of days) box.checked = period.days.includes(Number(box.value));
    markPreset();
  }

  const [{ from, to }] = presets;
  show({ from, to, ...live.site.working_hours, days: [1, 2, 3, 4, 5] });
  const form = h(
    "form.card.period",
    { onchange: changed, onsubmit: (event) => event.preventDefault() },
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
  );
  return { form, show };
}

/** Such as "Mon–Fri, 08:00–18:00". */
export function hoursCovered(period) {
  const { days, start } = period;
  const names = days.map((day) => words.WEEKDAYS[day - 1]);
  const isRun = days.length > 2 && days.at(-1) - days[0] === days.length - 1;
  return `${isRun ? `${names[0]}–${names.at(-1)}` : names.join(", ")}, ${start}–${endOf(period)}`;
}

const endOf = ({ end }) => (end === "00:00" ? "24:00" : end);

function presetDates() {
  const { today } = live.site;
  const firstOfMonth = (date) => `${date.slice(0, 8)}01`;
  const monday = words.addDays(today, -((new Date(today).getUTCDay() + 6) % 7));
  const endOfLastMonth = words.addDays(firstOfMonth(today), -1);
  return [
    ["Last 7 days", words.addDays(today, -6), today],
    ["Last week", words.addDays(monday, -7), words.addDays(monday, -1)],
    ["Last 30 days", words.addDays(today, -29), today],
    ["Last month", firstOfMonth(endOfLastMonth), endOfLastMonth],
  ];
}

function quarterMenu(first) {
  const times = Array.from({ length: 96 }, (_, at) =>
    [Math.floor((at + first) / 4), ((at + first) % 4) * 15]
      .map((n) => String(n).padStart(2, "0"))
      .join(":"),
  );
  return h(
    "select",
    times.map((time) => h("option", time)),
  );
}
