// The lists of boards, windows and segments.

import { boardPath, call } from "../api.js";
import { byId, el, offer, onSubmit, option } from "../dom.js";
import { capitalised, counted } from "../format.js";
import { repeat } from "../loops.js";
import { go, hrefOf, hrefWith } from "../place.js";
import { kindOf, known, learn, onLearning } from "./known.js";

const WINDOWS_EVERY_MS = 10_000;
const SEGMENTS_EVERY_MS = 30_000;
const MOST_FOR_A_KEY = 250;
const MOST_CALLS = 32;
const CURRENT = { daily: "Today", weekly: "This week", monthly: "This month", season: "This season" };

const keyOf = (segment) => segment.split("=")[0];
/** A name with no value, such as `guild=`, stands for the segments of that key which are not listed. */
const isUnlisted = (segment) => segment === `${keyOf(segment)}=`;
const ignore = () => {}; // the cards tell of a refusal

export function followWindows({ board }, signal) {
  repeat(signal, WINDOWS_EVERY_MS, async () => learn(await call(boardPath(board, "windows"), { signal })), ignore);
}

export function followSegments(place, signal) {
  repeat(signal, SEGMENTS_EVERY_MS, async () => learn({ segments: await listSegments(place, signal) }), ignore);
}

/** Segments come by name, so this skips the rest of a key that has many. Otherwise guilds would hide the regions. */
async function listSegments({ board, window }, signal) {
  const names = [];
  for (let after = "", calls = 0; calls < MOST_CALLS; calls++) {
    const query = { window, after, limit: MOST_FOR_A_KEY };
    const { segments } = await call(boardPath(board, "segments"), { query, signal });
    names.push(...segments.map(({ name }) => name));
    if (segments.length < query.limit) break;
    const key = keyOf((after = names.at(-1)));
    if (keyOf(names.at(-MOST_FOR_A_KEY)) === key) {
      names.push(`${key}=`);
      after = `${key}>`; // the character that follows the equals sign
    }
  }
  return names;
}

onLearning(["place", "boards"], () => {
  offer(byId("board"), known.place.board, known.boards.map((name) => option(name)));
});

onLearning(["place", "board", "windows"], () => {
  const { board, place } = known;
  const kinds = [...(board?.windows ?? []), ...(board?.season ? ["season"] : [])];
  const named = (board && known.windows?.filter(({ name }) => name.includes(":"))) || [];
  const label = ({ name, state }) => name.slice(name.indexOf(":") + 1) + (state === "upcoming" ? " (upcoming)" : "");
  offerIfAny(byId("window"), place.window, [
    option("", "All-time"),
    kinds.map((kind) => option(kind, CURRENT[kind])),
    board?.schedules.map(({ name }) => option(name, `Latest ${name}`)),
    board?.rolling_days && option("rolling", `Last ${counted(board.rolling_days, "day")}`),
    grouped(named, ({ name }) => capitalised(kindOf(name)), (window) => option(window.name, label(window))),
  ]);
});

onLearning(["place", "segments"], () => {
  const choice = (name) => option(name, isUnlisted(name) ? `Another ${keyOf(name)}…` : name);
  const segments = known.board ? known.segments : [];
  offerIfAny(byId("segment"), known.place.segment, [option("", "Everyone"), grouped(segments, keyOf, choice)]);
});

const grouped = (items, labelOf, optionOf) =>
  [...Map.groupBy(items, labelOf)].map(([label, members]) => el("optgroup", { label }, members.map(optionOf)));

function offerIfAny(select, chosen, options) {
  offer(select, chosen, options);
  select.disabled = select.length < 2 && select !== document.activeElement;
}

const choose = (changes) => go(hrefWith({ ...changes, from: "" }));

byId("board").addEventListener("change", ({ target }) => go(hrefOf({ board: target.value })));
byId("window").addEventListener("change", ({ target }) => choose({ window: target.value }));
byId("segment").addEventListener("change", ({ target }) => {
  if (!isUnlisted(target.value)) return choose({ segment: target.value });
  byId("segment-name").value = target.value;
  target.value = known.place.segment;
  byId("other-segment").showModal();
});
byId("keep-segment").addEventListener("click", () => byId("other-segment").close());
onSubmit("other-segment", () => {
  byId("other-segment").close();
  choose({ segment: byId("segment-name").value });
});
