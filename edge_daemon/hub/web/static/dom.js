// Building elements. Text only ever enters the page as text nodes, so no name can be markup.

const PAGE_SIZE = 300;
const ICONS = {
  free: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M8 12.3l2.8 2.7L16 9.5",
  used: "M4.5 10v4M9.5 5v14M14.5 8v8M19.5 11v2",
  held: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M12 7.5V12l3 2",
  booked: "M4.5 6h15v14h-15zM4.5 10.5h15M8.5 3.5V7M15.5 3.5V7",
  unknown:
    "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18M9.6 9.5a2.5 2.5 0 1 1 3.6 2.2c-.8.4-1.2.9-1.2 1.6M12 16.7v.1",
  warning: "M12 4 2.8 19.5h18.4zM12 10.5v3.5M12 16.9v.1",
  back: "m14 6-6 6 6 6",
  next: "m10 6 6 6-6 6",
  download: "M12 4v11m-4.5-4L12 15.5l4.5-4.5M5 19.5h14",
};

/** h("a.tile", {href}, ...children). `on…` adds a listener, and `--…` sets a CSS variable. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  if (classes.length) element.className = classes.join(" ");
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element.addEventListener(name.slice(2), value);
    else if (name.startsWith("--")) element.style.setProperty(name, value);
    else if (value != null && value !== false) element.setAttribute(name, value);
  }
  return fill(element, ...children);
}

export function fill(element, ...children) {
  element.replaceChildren(...children.flat(3).filter((child) => child || child === 0));
  return element;
}

/** Refill, and put the keyboard's focus back on the same link or button. */
export function refill(element, ...children) {
  const key = (node) => node.getAttribute("href") ?? node.dataset.key;
  const focused = element.contains(document.activeElement) && key(document.activeElement);
  fill(element, ...children);
  if (!focused) return;
  const controls = [...element.querySelectorAll("a, button")];
  controls.find((node) => key(node) === focused)?.focus({ preventScroll: true });
}

export function icon(name) {
  const [svg, path] = ["svg", "path"].map((tag) =>
    document.createElementNS("http://www.w3.org/2000/svg", tag),
  );
  svg.setAttribute("viewBox", "0 0 24 24");
  svg.setAttribute("aria-hidden", "true");
  path.setAttribute("d", ICONS[name]);
  svg.append(path);
  return svg;
}

export const heading = (title, subtitle) =>
  h("div.heading", h("h1", { tabindex: -1, dir: "auto" }, title), subtitle && h("p", subtitle));

export const figure = (label, value, note) =>
  h("div.card.figure", h("dt", label), h("dd", h("b", value), note && h("span", note)));

export const problem = (error) => h("p.alert", { role: "alert" }, error.message);

export const withCommands = (text) =>
  text.split("`").map((part, at) => (at % 2 ? h("code", part) : part));

// Paper has no button for more, so every list is drawn in full for it.
let printing = false;
for (const moment of ["beforeprint", "afterprint"])
  addEventListener(moment, () => {
    printing = moment === "beforeprint";
    for (const button of document.querySelectorAll("button.more"))
      button.dispatchEvent(new Event("redraw"));
  });

/** Keeps a list of thousands quick: `take` gives those to draw, and `button` offers more. */
export function pager(redraw, size = PAGE_SIZE) {
  let limit = size;
  const more = () => {
    limit += size;
    redraw();
  };
  const button = h("button.more", { "data-key": "more", onclick: more, onredraw: () => redraw() });
  return {
    button,
    take(items) {
      button.hidden = items.length <= limit;
      button.textContent = `Show more (${(items.length - limit).toLocaleString("en")} left)`;
      return printing ? items : items.slice(0, limit);
    },
  };
}
