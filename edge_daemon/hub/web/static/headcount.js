// Headcounts: somebody walks the floor, and enters how many people are in each room.
// Nothing on this page may depend on what a sensor says, until its room's count has been saved.

import * as address from "./address.js";
import { fill, h, heading, pager, refill } from "./dom.js";
import { live, post } from "./live.js";
import { byFloorAndName, fillMenu } from "./now.js";
import { search } from "./search.js";
import * as words from "./words.js";

const KEYS = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9];
const ROOMS_AT_ONCE = 24;
// For this long, a saved room ignores taps and shows the sensor's answer. Then it is blind again.
const LOCKED_MS = 60_000;
// A count that arrived any later would be set beside the wrong moment.
const PATIENCE_MS = 10_000;

export const HEADCOUNT_CHOICES = { find: address.anything, floor: address.anything };

// Each room's last entry: `id`, then `saved` and `at` once the hub has it, or else a `problem`.
// A phone reloads a tab that it has put aside, and Undo must outlast that.
const recall = (room) => JSON.parse(sessionStorage.getItem(`count ${room}`)) ?? {};
const remember = (room, entry) => sessionStorage.setItem(`count ${room}`, JSON.stringify(entry));
const sending = new Set();

export function headcountPage(root, query) {
  const choices = Object.fromEntries(query);
  const cards = new Map();
  const [list, unsaved] = [h("div.counters"), h("p.alert.unsaved", { role: "alert", hidden: "" })];
  const pages = pager(layOut, ROOMS_AT_ONCE);
  const choose = (name, value) => {
    choices[name] = value;
    address.keep("headcount", choices);
    layOut();
  };
  const floorMenu = h("select", {
    "aria-label": "Floor",
    oninput: () => choose("floor", floorMenu.value),
  });
  const searchBox = h("input", {
    type: "search",
    value: choices.find,
    placeholder: "Find a room",
    "aria-label": "Find a room",
    oninput: () => choose("find", searchBox.value),
  });
  const subtitle = "At each door, tap how many people are in the room. Empty rooms count too.";
  fill(
    root,
    h("div.top", heading("Count people", subtitle), h("div.finders", floorMenu, searchBox)),
    list,
    pages.button,
    unsaved,
  );

  function layOut() {
    const rooms = [...live.rooms.values()].sort(byFloorAndName);
    const floors = rooms.map((room) => room.floor);
    fillMenu(floorMenu, "All floors", floors, choices.floor, words.floorName);
    const onFloor = rooms.filter((room) => !choices.floor || room.floor === choices.floor);
    const forms = pages.take(search(onFloor, choices.find)).map((room) => {
      if (!cards.has(room.room)) cards.set(room.room, roomCard(room, draw));
      return cards.get(room.room).form;
    });
    refill(list, forms.length ? forms : h("p.card.empty", "No room matches."));
    draw();
  }

  function draw() {
    // The walker may have scrolled on by the time that an entry fails.
    const failed = [...cards.values()].filter((card) => card.draw()).map((card) => card.name);
    const text = failed.length ? `Not saved: ${failed.join(", ")}` : "";
    if (unsaved.textContent !== text) unsaved.textContent = text;
    unsaved.hidden = !text;
  }

  return (reordered) => (reordered ? layOut() : draw());
}

/** Its `draw` says whether the room has a count that was not saved. */
function roomCard(room, onChange) {
  const name = words.label(room);
  // The keyboard skips these, or a floor would take hundreds of presses of Tab.
  const keys = KEYS.map((people) =>
    h("button", { type: "button", tabindex: -1, onclick: () => save(people) }, people),
  );
  const field = h("input", {
    inputmode: "numeric",
    pattern: "\\d{1,4}",
    required: "",
    placeholder: "10+",
    title: "A whole number of people",
    "aria-label": `People in ${name}`,
  });
  const submit = h("button", "Save");
  const undoButton = h("button", { type: "button", onclick: undo }, "Undo");
  const outcome = h("p", { role: "status" });
  const onsubmit = (event) => {
    event.preventDefault();
    save(Number(field.value));
  };
  const form = h(
    "form.card.counter",
    { "aria-label": name, onsubmit },
    h("div.spread", h("h2", { dir: "auto" }, name), h("small", words.floorName(room.floor))),
    h("div.keys", keys, field, submit),
    h("div.outcome", outcome, undoButton),
  );
  const isLocked = ({ saved, at }) => Boolean(saved) && Date.now() - at < LOCKED_MS;
  let drawn = null;

  async function save(people) {
    const last = recall(room.room);
    if (sending.has(room.room) || isLocked(last)) return;
    // The hub may have a count whose answer was lost. The same id replaces it.
    const id = (!last.saved && last.id) || newId();
    const failure = (cause) => ({ id, problem: `Not saved. ${cause} Count again.` });
    remember(room.room, failure("The page was closed."));
    const accepted = (saved) => {
      field.value = "";
      return { id, saved, at: Date.now() };
    };
    await send("headcounts", { id, room: room.room, people }, accepted, failure);
  }

  async function undo() {
    const last = recall(room.room);
    if (sending.has(room.room)) return;
    const failure = (cause) => ({ ...last, problem: `Not undone. ${cause}` });
    await send("headcounts/undo", { id: last.id }, () => ({}), failure);
    // On a phone, this would bring up the keypad.
    if (undoButton.hidden && matchMedia("(pointer: fine)").matches) field.focus();
  }

  async function send(path, body, success, failure) {
    sending.add(room.room);
    onChange();
    const answer = post(path, body, PATIENCE_MS);
    remember(room.room, await answer.then(success, (error) => failure(error.message)));
    sending.delete(room.room);
    onChange();
  }

  function draw() {
    const entry = recall(room.room);
    const [isSending, locked] = [sending.has(room.room), isLocked(entry)];
    const facts = JSON.stringify([entry, isSending, locked]);
    if (drawn !== facts) {
      drawn = facts;
      for (const button of [...keys, submit])
        button.classList.toggle("locked", isSending || locked);
      keys.forEach((key, people) =>
        key.classList.toggle("primary", locked && entry.saved.people === people),
      );
      undoButton.hidden = !entry.saved;
      fill(outcome, isSending ? "Sending…" : describe(entry, locked));
    }
    return !isSending && !entry.saved && Boolean(entry.problem);
  }

  return { name, form, draw };
}

// crypto.randomUUID is missing over plain HTTP.
const newId = () =>
  [...crypto.getRandomValues(new Uint8Array(16))]
    .map((byte) => byte.toString(16).padStart(2, "0"))
    .join("");

function describe({ saved, at, problem }, withAnswer) {
  if (problem) return h("b.failed", problem);
  if (!saved) return null;
  return [
    h("b.saved", `Saved: ${words.persons(saved.people)}`),
    " ",
    withAnswer ? sensorsAnswer(saved) : words.moment(at),
  ];
}

function sensorsAnswer(said) {
  if (said.occupied == null) return "Room unknown, so this is kept apart";
  if (!said.occupied) return "The sensor said free";
  if (!said.in_use) return `The sensor said just used, by ${words.people(said.participants)}`;
  if (said.basis === "presence") return "The sensor said somebody is there";
  if (said.basis === "voices") return `The sensor said at least ${said.participants}`;
  const range = words.range(said);
  return `The sensor said ${words.people(said.participants)}${range && ` (${range})`}`;
}
