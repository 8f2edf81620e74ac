// The site as the hub last told it. When the hub can't be reached, every room is unknown.

const POLL_MS = 700;
const BELIEVED_MS = 6000;
export const RETRY_MS = 3000;

export const live = { site: null, rooms: new Map(), lost: false };

export const get = (path, query = {}, patienceMs) =>
  ask(`${path}?${new URLSearchParams(query)}`, {}, patienceMs);

export const post = (path, body, patienceMs) =>
  ask(path, { method: "POST", body: JSON.stringify(body) }, patienceMs);

/** An error has `mayPass` if asking again later may succeed. */
async function ask(path, options, patienceMs = 60_000) {
  const [headers, signal] = [{ "X-Page": "1" }, AbortSignal.timeout(patienceMs)];
  let response, body;
  try {
    response = await fetch(`api/${path}`, { ...options, headers, signal });
    body = await response.json();
  } catch {
    throw Object.assign(new Error("The hub doesn't answer."), { mayPass: true });
  }
  if (response.status === 401) location.replace(`login${location.hash}`);
  if (!response.ok) throw Object.assign(new Error(body.error), { mayPass: response.status >= 500 });
  return body;
}

/** Calls `onChange(reordered)` after each answer, and when answers stop. */
export async function follow(onChange) {
  let cursor = "";
  let heardAt = Date.now();
  const checkAge = () => {
    if (live.lost || Math.abs(Date.now() - heardAt) < BELIEVED_MS) return;
    live.lost = true;
    onChange(false);
  };
  setInterval(checkAge, 500);
  document.addEventListener("visibilitychange", checkAge);
  for (;;) {
    const news = await get("changes", { after: cursor }, 15_000).catch(() => null);
    if (news) {
      let reordered = news.all;
      if (news.all) live.rooms.clear();
      for (const room of news.rooms) {
        reordered ||= live.rooms.get(room.room)?.name !== room.name;
        live.rooms.set(room.room, room);
      }
      [cursor, heardAt, live.site, live.lost] = [news.cursor, Date.now(), news.site, false];
      onChange(reordered);
    }
    await new Promise((resume) => setTimeout(resume, POLL_MS));
  }
}
