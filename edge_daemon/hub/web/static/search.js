// Finding rooms by what somebody types.

import * as words from "./words.js";

// Letters that Unicode doesn't split into a plain letter and an accent.
const PLAIN_LETTERS = { ß: "ss", æ: "ae", œ: "oe", ø: "o", ł: "l", đ: "d", ı: "i" };

const fold = (text) =>
  (text ?? "")
    .normalize("NFKD")
    .toLowerCase()
    .replace(/\p{Mn}/gu, "")
    .replace(/[ßæœøłđı]/g, (letter) => PLAIN_LETTERS[letter])
    .replace(/\s+/g, " ")
    .trim();

/** Case and accents don't matter. A floor's whole name finds that floor and nothing else. */
export function search(rooms, text) {
  const wanted = fold(text);
  if (!wanted) return rooms;
  const floorOf = (room) => fold(words.floorName(room.floor));
  const onFloor = rooms.filter((room) => floorOf(room) === wanted);
  if (onFloor.length) return onFloor;
  // Part of a floor's name will do, but not part of its number.
  const partOfFloor = (room) => !/\d$/.test(wanted) && floorOf(room).includes(wanted);
  return rooms.filter(
    (room) =>
      fold(room.room).includes(wanted) || fold(room.name).includes(wanted) || partOfFloor(room),
  );
}
