// Accuracy: how the sensors' answers compare with headcounts, and what to do about it.

import * as address from "./address.js";
import { figure, fill, h, heading, icon, pager, problem, refill, withCommands } from "./dom.js";
import { RETRY_MS, get, live } from "./live.js";
import * as words from "./words.js";

const ROWS_AT_ONCE = 50;
const ANSWERS = {
  seats: "In use, counted by an array",
  voices: "In use, counted by one microphone",
  presence: "In use, somebody is there",
  no_basis: "In use, counted by an older release",
  hold: "Just used",
  vacant: "Free",
};

const decimal = (value) => value?.toFixed(1) ?? "–";
function signed(value) {
  const size = decimal(value && Math.abs(value));
  return Number(size) ? `${value > 0 ? "+" : "−"}${size}` : size;
}

const inHold = (row) => `${row.empty_in_hold} “just used”`;

const COLUMNS = {
  Checks: (row) => row.checks,
  Error: (row) => decimal(row.mean_error),
  Bias: (row) => signed(row.bias),
  "Range held": (row) => words.percent(row.range_held),
  "False free": (row) => row.false_vacant,
  "False in use": (row) => [row.false_occupied, row.empty_in_hold > 0 && h("small", inHold(row))],
};

// The hub checks it.
export const ACCURACY_CHOICES = { from: address.anything };

export function accuracyPage(root, query) {
  let [rooms, latest, retryAt] = [[], null, Infinity];
  let choice = query.get("from") ? { from: query.get("from") } : {};
  const since = h("input", {
    type: "date",
    value: choice.from,
    // While a year is being typed, the date is out of range.
    min: "2000-01-01",
    onchange: () => {
      if (since.validity.rangeUnderflow) return;
      choice = since.value ? { from: since.value } : {};
      address.keep("accuracy", choice);
      load();
    },
  });
  const download = h("a.button", { download: "", hidden: "" }, icon("download"), "Export CSV");
  const [results, roomTable] = [h("div.page"), h("table.rows.scores")];
  const pages = pager(drawRooms, ROWS_AT_ONCE);
  fill(
    root,
    h(
      "div.top.spread",
      heading("Accuracy", "The sensors, against people who counted at the door."),
      h(
        "div.actions",
        h("label", "Checks since", since),
        download,
        h("a.button.primary", { href: address.linkBack("headcount") }, "Count people"),
      ),
    ),
    results,
    explanation(),
  );

  async function load() {
    const answer = get("accuracy", choice);
    [latest, retryAt] = [answer, Infinity];
    const report = await answer.catch((error) => error);
    if (latest !== answer) return;
    download.hidden = !report.rooms?.length;
    if (report instanceof Error) {
      if (report.mayPass) retryAt = Date.now() + RETRY_MS;
      return fill(results, problem(report));
    }
    if (download.hidden) {
      const text = "No room has been checked. Take a phone round the floor, and count people.";
      return fill(results, h("p.card.empty", text));
    }
    download.href = `api/accuracy.csv?${new URLSearchParams(choice)}`;
    rooms = report.rooms.sort(
      (a, b) => b.advice.length - a.advice.length || words.compare(words.label(a), words.label(b)),
    );
    const byAnswer = tableOf("The sensor said", report.answers, (row) => [
      h("span", ANSWERS[row.answer]),
      row.too_few && h("span.tag", "Too few checks"),
    ]);
    fill(
      results,
      choice.from && h("p.on-paper", `Checks since ${words.date(choice.from)}`),
      totals(report),
      report.answers.length > 0 &&
        h("section.card", h("h2", "By kind of answer"), h("table.rows.scores", byAnswer)),
      h("section.card", h("h2", "Every room that was checked"), roomTable, pages.button),
    );
    drawRooms();
  }

  function drawRooms() {
    const about = (room) => [
      h("bdi", words.label(room)),
      h("small", words.floorName(room.floor)),
      room.too_few && h("span.tag", `Too few checks: ${room.with_people} with people`),
      room.unknown > 0 && h("span.tag", `${room.unknown} kept apart`),
      room.advice.map((text) => h("p.advice", withCommands(text))),
    ];
    refill(roomTable, tableOf("Room", pages.take(rooms), about));
  }

  load();
  return () => Date.now() >= retryAt && load();
}

function tableOf(title, rows, about) {
  const header = [title, ...Object.keys(COLUMNS)].map((name) => h("th", { scope: "col" }, name));
  const cells = (row) =>
    Object.entries(COLUMNS).map(([name, cell]) => h("td", { "data-label": name }, cell(row)));
  const body = rows.map((row) => h("tr", h("th", { scope: "row" }, about(row)), cells(row)));
  return [h("thead", h("tr", header)), h("tbody", body)];
}

function totals({ site, rooms }) {
  const scored = rooms.filter((room) => room.checks);
  const empty = site.checks - site.with_people;
  const caution =
    "Too few checks to rely on. Make at least ten, five of them with people in the room.";
  return [
    site.too_few && h("p.alert.caution", caution),
    h(
      "dl.figures.six",
      figure(
        "Checks",
        site.checks.toLocaleString("en"),
        `in ${words.plural(scored.length, "room")}; ${site.unknown} more kept apart`,
      ),
      figure("Error", decimal(site.mean_error), "people, on average"),
      figure("Bias", signed(site.bias), "people; below 0 is too few"),
      figure(
        "Range held",
        words.percent(site.range_held),
        `${words.plural(site.open_ranges, "range")} had no high end`,
      ),
      figure("False free", site.false_vacant, `of ${site.with_people} with people`),
      figure("False in use", site.false_occupied, `of ${empty} with nobody; ${inHold(site)}`),
    ),
  ];
}

function explanation() {
  return h(
    "section.card.explained",
    h("h2", "Reading these figures"),
    h(
      "p",
      h("b", "Error "),
      "is how far the sensor's figure was from the headcount. “Free” is 0, and “somebody is there” is 1. Empty rooms are easy, and a range with no high end holds easily, so look at each kind of answer.",
    ),
    h(
      "p",
      h("b", "Just used "),
      "keeps the last group's size while the hold runs out. Other systems still see an occupied room, so an empty one counts as a false “in use”. That is the price of the hold, and needs no repair.",
    ),
    h(
      "p",
      h("b", "Too few checks "),
      "means under ten, or under five with people. A check is ",
      h("b", "kept apart "),
      "if the room was unknown. Advice needs three checks with the same mistake.",
    ),
  );
}
