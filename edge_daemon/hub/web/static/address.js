// The address holds a page's choices, so that Back, reload and a bookmark keep them.

import { h } from "./dom.js";

const lastSeen = new Map();

/** The page that the address names, and its choices. */
export function read() {
  const [, page, query = ""] = location.hash.match(/^#?\/?([^?]*)(?:\?(.*))?$/);
  lastSeen.set(page, location.hash);
  return [page, new URLSearchParams(query)];
}

/** Leaves out choices that are empty. */
export function link(page, choices = {}) {
  const query = new URLSearchParams(Object.entries(choices).filter(([, value]) => value));
  return `#/${page}?${query}`.replace(/\?$/, "");
}

export function keep(page, choices) {
  history.replaceState(null, "", link(page, choices));
  lastSeen.set(page, location.hash);
}

/** The page as it was left. */
export const linkBack = (page) => lastSeen.get(page) ?? link(page);

export const anything = () => true;
export const oneOf = (values) => (value) => values.includes(value);

/**
 * Says what an edited address gets wrong, since the page would otherwise quietly show something
 * else. `rules` has a test for each choice that the page takes.
 */
export function mistake(page, query, rules) {
  const known = Object.keys(rules).join(", ") || "no choices";
  for (const [name, value] of query) {
    let problem;
    if (!Object.hasOwn(rules, name)) problem = `takes ${known}`;
    else if (query.getAll(name).length > 1) problem = `takes ${name} only once`;
    else if (value && !rules[name](value)) problem = `has no such ${name}`;
    else continue;
    const again = ["room", "notice"].includes(page) ? "now" : page;
    return refusal(`The address says “${name}=${value}”, but this page ${problem}. `, again);
  }
  return null;
}

export const noSuchPage = (page) => refusal(`The hub has no page “${page}”. `, "now");

const refusal = (text, page) =>
  h("p.alert", { role: "alert" }, text, h("a", { href: link(page) }, "Start again"));
