// A room's notice for its occupants, to print. It follows what the room's sensor reports.

import * as address from "./address.js";
import { fill, h, heading, icon, refill } from "./dom.js";
import { live } from "./live.js";
import { TITLE, paragraphs } from "./notice_text.js";
import * as words from "./words.js";

const RUNNING = ["ok", "resting", "deaf"];

export const NOTICE_CHOICES = { room: address.anything };

export function noticePage(root, query) {
  const id = query.get("room") ?? "";
  const body = h("div.page");
  fill(
    root,
    h("a.back", { href: words.link({ room: id }) }, icon("back"), "The room"),
    heading("Notice for occupants"),
    body,
  );
  let drawn;
  return () => {
    const room = live.rooms.get(id);
    const parts = room?.privacy ? [...cautions(room), printButton(), sheet(room)] : [whyNone(room)];
    const copy = parts.map((part) => part.outerHTML).join();
    if (copy !== drawn) refill(body, parts);
    drawn = copy;
  };
}

function whyNone(room) {
  let cause = "There is no such room.";
  if (room?.version)
    cause = `Its sensor runs release ${room.version} and doesn't report its settings. Upgrade it.`;
  else if (room) cause = "The hub has no report of its sensor's settings. See Health.";
  return h("p.alert", { role: "alert" }, `There is no notice to print. ${cause}`);
}

function cautions(room) {
  const unset = ["purpose", "contact"].filter((key) => !live.site.notice[key]);
  const keys = words.list(unset.map((key) => `notice.${key}`));
  return [
    unset.length && `Set ${keys} in the hub's config, or fill in the blank lines by hand.`,
    (live.lost || !RUNNING.includes(room.health)) &&
      "Its sensor is not reporting now, so these are the settings that it last reported.",
  ]
    .filter(Boolean)
    .map((text) => h("p.alert.caution", text));
}

const printButton = () =>
  h("button.primary", { "data-key": "print", onclick: () => print() }, "Print");

function sheet(room) {
  const { site, today, notice } = live.site;
  const paragraph = ([title, ...sentences]) =>
    h("p", h("b", title), " ", sentences.filter(Boolean).join(" "));
  return h(
    "article.card",
    h("h2", TITLE),
    h("p.note", h("bdi", words.label(room)), " · ", h("bdi", site), ` · as of ${today}`),
    live.site.simulated && h("p.note", "This room is simulated."),
    paragraphs(room.privacy, notice, room.calendar_read !== null).filter(Boolean).map(paragraph),
  );
}
