// The frame round the pages, and which of them the address names.

import { ACCURACY_CHOICES, accuracyPage } from "./accuracy.js";
import * as address from "./address.js";
import { fill, h, heading } from "./dom.js";
import { HEADCOUNT_CHOICES, headcountPage } from "./headcount.js";
import { healthPage, hubProblems } from "./health.js";
import { follow, live } from "./live.js";
import { NOTICE_CHOICES, noticePage } from "./notice.js";
import { NOW_CHOICES, nowPage } from "./now.js";
import { ROOM_CHOICES, roomPage } from "./room.js";
import { USE_CHOICES, usePage } from "./use.js";
import { moment } from "./words.js";

// Each page, and the choices that its address may hold.
const PAGES = {
  now: [nowPage, NOW_CHOICES],
  room: [roomPage, ROOM_CHOICES],
  notice: [noticePage, NOTICE_CHOICES],
  use: [usePage, USE_CHOICES],
  accuracy: [accuracyPage, ACCURACY_CHOICES],
  headcount: [headcountPage, HEADCOUNT_CHOICES],
  health: [healthPage, {}],
};
const main = document.querySelector("main");
let update = null;

/** A page fills `root`, and returns what to call when the site changes. */
function open() {
  const [path, query] = address.read();
  const name = Object.hasOwn(PAGES, path) ? path : "now";
  const [page, rules] = PAGES[name];
  const root = h(`div.page.${name}`);
  fill(main, root);
  const isMistyped = path && path !== name;
  const mistake = isMistyped ? address.noSuchPage(path) : address.mistake(name, query, rules);
  if (mistake) fill(root, heading("Check the address"), mistake);
  update = mistake ? () => {} : page(root, query);
  update(true);
  document.title = `${root.querySelector("h1").textContent} · ${live.site.site} · hushcount`;
  for (const tab of document.querySelectorAll("nav a")) {
    tab.setAttribute("aria-current", tab.hash === `#/${name}` ? "page" : "false");
  }
}

function show(id, text) {
  const element = document.getElementById(id);
  element.hidden = !text;
  if (typeof text === "string" && element.textContent !== text) element.textContent = text;
}

function warning() {
  if (live.lost) return "The hub doesn't answer, so every room is unknown. Still trying.";
  if (!live.site.connected) return live.site.connection;
  // Mosquitto lets anybody subscribe, and then sends nothing that its ACL forbids.
  if (!live.site.hears_sensors)
    return `${live.site.connection} No message is coming from any sensor. If some are running, check the hub's site, and that its user may read the site's topics.`;
  return live.site.history_problem;
}

follow((reordered) => {
  show("alert", warning());
  if (!live.site) return;
  const troubles =
    [...live.rooms.values()].filter((room) => room.fix).length + hubProblems().length;
  show("site", live.site.site);
  show("simulated", live.site.simulated);
  show("sign-out", live.site.login);
  show("clock", !live.lost && moment(live.site.now));
  show("troubles", troubles > 0 && String(troubles));
  if (update) update(reordered);
  else open();
});

addEventListener("hashchange", () => {
  if (!live.site) return;
  open();
  scrollTo(0, 0);
  main.querySelector("h1").focus({ preventScroll: true });
});
