// The text of the notice for a room's occupants. docs/notice.md has a form of it to fill in by hand.

import { list, plural } from "./words.js";

const DAYS = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
const TO_WRITE_ON = "_".repeat(40);

export const TITLE = "This room has an occupancy sensor that listens";

/**
 * Each paragraph's heading, then its sentences. Whatever doesn't apply is false or null.
 * `privacy` is what the room's sensor reports, and `site` comes from the hub's config.
 */
export function paragraphs(privacy, site, hasCalendar) {
  const { quiet_hours: quietHours, pause_minutes: pauseMinutes } = privacy;
  const isContinuous = privacy.window_s === privacy.interval_s;
  return [
    [
      "What it does.",
      isContinuous
        ? `A microphone listens without a break, in samples of ${privacy.window_s} seconds.`
        : `Every ${privacy.interval_s} seconds, a microphone listens for ${privacy.window_s} seconds.`,
      "A small computer estimates how many people are talking, and whether anybody is here at all.",
      privacy.live
        ? "It sends its answers to the building's systems after each sample."
        : "It sends only a summary of each quarter of an hour.",
    ],
    ["What it is for.", site.purpose ?? TO_WRITE_ON],
    hasCalendar && [
      "Bookings.",
      "This room's bookings are compared with its use, and one to which nobody comes may be released.",
    ],
    [
      "What happens to the sound.",
      "For about a second after it arrives, the sound is still clear, in the computer's working memory.",
      "It is then cut into pieces an eighth of a second long, stripped of the tone that makes vowels, and shuffled.",
      "The pieces are erased as soon as they are counted. No sound is stored or sent anywhere.",
      !isContinuous && "The microphone is closed between samples.",
    ],
    quietHours && [
      "When it doesn't listen.",
      `The microphone stays closed ${closedTimes(quietHours)}.`,
      privacy.motion_only
        ? "The sensor still reports then whether anybody is here, from a motion sensor alone."
        : "The sensor reports nothing about people then.",
    ],
    privacy.array && [
      "Seats.",
      "To tell how many take part, it notes the directions that talk comes from.",
      "They stay in its working memory until the room is empty, and are never stored or sent.",
    ],
    pauseMinutes && [
      "Turning it off.",
      `The pause button closes the microphone for ${plural(pauseMinutes, "minute")}, even if the computer restarts.`,
      "If it is a switch, it does so for as long as it is on.",
      "A press can't get through while the network or the computer is down.",
      "The sensor reports only that it is paused.",
    ],
    (privacy.quiet_work || privacy.motion_sensor) && [
      "Even if you don't talk.",
      privacy.quiet_work &&
        "Typing, coughing, or moving a cup or a chair shows that somebody is here. It never reports which sound it heard.",
      privacy.motion_sensor && "A motion sensor shows when somebody moves.",
    ],
    ["What it can't do.", "It does not recognise words or people, and it can't tell what you type."],
    [
      "What you should know.",
      "The numbers show when somebody is in this room, when people talk, and roughly how many.",
      "In a room that one person uses, that says something about that person.",
      "For the few seconds that the pieces exist, someone who had taken control of the computer could match them to a known voice, or catch that moment of clear sound.",
      "Such a person could also use the microphone directly.",
    ],
    [
      "Who sees the numbers, and for how long.",
      site.access ?? "Those who may use the building's room pages or its control systems see them.",
      `The room pages keep figures for each quarter of an hour for ${plural(site.keep_days, "day")}.`,
    ],
    ["Questions and objections.", site.contact ?? TO_WRITE_ON],
    ["", "The software, hushcount, is open source, and its privacy tests can be rerun by anyone."],
  ];
}

export function closedTimes({ start, end, weekdays, time_zone: zone }) {
  const daily = start && `from ${start} to ${end}`;
  const wholeDays = weekdays.length && `all day on ${list(weekdays.map((day) => DAYS[day - 1]))}`;
  return `${[daily, wholeDays].filter(Boolean).join(", and ")} (${zone} time)`;
}
