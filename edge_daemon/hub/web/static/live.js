// The site as the hub last told it. When the hub can't be reached, every room is unknown.

const POLL_MS = 700;
const BELIEVED_MS = 6000;

export const live = { site: null, rooms: new Map(), lost: false };

export async function get(path, query = {}, patienceMs = 60_000) {
  const options = { headers: { "X-Page": "1" }, signal: AbortSignal.timeout(patienceMs) };
  const response = await fetch(`api/${path}?${new URLSearchParams(query)}`, options).catch(() => {
    throw new Error("The hub doesn't answer.");
  });
  if (response.status === 401) location.replace(`login${location.hash}`);
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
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
