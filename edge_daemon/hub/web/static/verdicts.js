// What a report concludes about a room, or why it can't.

import { h } from "./dom.js";

export const VERDICTS = {
  any: ["With a verdict", (room) => room.rarely_used || room.too_big],
  rarely_used: ["Rarely used", (room) => room.rarely_used],
  too_big: ["Too big", (room) => room.too_big],
  not_judged: ["Can't be judged", (room) => room.too_big == null],
};

// By the report's `not_judged`.
const WHY_NOT_JUDGED = {
  no_capacity: "seats not listed",
  too_little_use: "under an hour of use",
  one_microphone: "one microphone",
  not_counted: "people not counted",
};

/** `when` names the hours, where the page doesn't. */
export function verdicts(room, when = "") {
  return [
    room.too_big && h("span.tag.caution", `Too big${when}`),
    room.rarely_used && h("span.tag.caution", `Rarely used${when}`),
    room.includes_hold && h("span.tag", "Hours include the wait to turn free"),
    room.not_judged && whyNot(room.not_judged),
  ];
}

function whyNot(reason) {
  if (reason === "too_little_heard") return h("span.tag", "Too little heard");
  return h("span.unjudged", `Size can't be judged: ${WHY_NOT_JUDGED[reason]}`);
}
