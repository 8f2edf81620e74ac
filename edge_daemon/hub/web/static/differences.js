// For Health: the rooms whose release or privacy settings are not those of most rooms.

import { h } from "./dom.js";
import { closedTimes } from "./notice_text.js";
import { roomLink } from "./tile.js";
import * as words from "./words.js";

const yesOrNo = (flag) => (flag ? "yes" : "no");
const SETTINGS = {
  Sampling: (privacy) => `${privacy.window_s} s in every ${privacy.interval_s} s`,
  "Quiet hours": ({ quiet_hours: hours }) => (hours ? closedTimes(hours) : "none"),
  "Motion in quiet hours": (privacy) => yesOrNo(privacy.motion_only),
  "Motion sensor": (privacy) => yesOrNo(privacy.motion_sensor),
  Array: (privacy) => yesOrNo(privacy.array),
  "Quiet work": (privacy) => yesOrNo(privacy.quiet_work),
  "Pause button": ({ pause_minutes: minutes }) => (minutes ? `${minutes} min` : "none"),
  "Live data": (privacy) => yesOrNo(privacy.live),
};
// A room is described again only when a message has replaced it.
const described = new WeakMap();

/** In words, by name. A sensor that doesn't report its settings has only a release. */
function describe(room) {
  if (!described.has(room)) {
    const settings = room.privacy ? Object.entries(SETTINGS) : [];
    const worded = settings.map(([name, word]) => [name, word(room.privacy)]);
    described.set(room, new Map([["Release", room.version], ...worded]));
  }
  return described.get(room);
}

/** For each name, how many rooms have each value. The commonest value comes first. */
function tallies(rooms) {
  const tally = (name) => words.byFrequency(rooms.map((room) => describe(room).get(name)));
  const names = ["Release", ...Object.keys(SETTINGS)];
  return new Map(names.map((name) => [name, new Map(tally(name))]));
}

/** `pages` is a pager. */
export function differences(rooms, pages) {
  const heard = rooms.filter((room) => room.version);
  const counts = tallies(heard);
  const usual = (name) => counts.get(name).keys().next().value;
  const compared = heard.map((room) => {
    const unusual = [...describe(room)].filter(([name, value]) => value !== usual(name));
    const sharedBy = Math.min(...unusual.map(([name, value]) => counts.get(name).get(value)));
    return { room, unusual, sharedBy };
  });
  // One room without quiet hours must not be lost among a hundred without an array.
  const differing = pages.take(
    compared.filter(({ unusual }) => unusual.length).sort((a, b) => a.sharedBy - b.sharedBy),
  );
  if (!heard.length) return [h("p.note", "No sensor has said yet.")];

  const norm = [...counts.keys()].filter(usual).map((name) => [name, usual(name)]);
  const item = ({ room, unusual }) =>
    h("li", h("div", roomLink(room)), h("div", unusual.map(setting)));
  const unreported = heard.filter((room) => !room.privacy).length;
  return [
    h(
      "ul.troubles.differences",
      h("li", h("b", "Most rooms"), h("div", norm.map(setting))),
      differing.map(item),
    ),
    !differing.length && h("p.note", "No room is known to differ."),
    unreported > 0 &&
      h(
        "p.note",
        `The settings of ${words.plural(unreported, "sensor")} are not known. Release 0.4.0 and later report them.`,
      ),
  ];
}

const setting = ([name, value]) => h("span", `${name}: `, h("b", value));
