// The flagged events that await review.

import { boardPath, call } from "../api.js";
import { byId, el, empty, fill, listItems, tag } from "../dom.js";
import { digits, moment, sentence } from "../format.js";
import { cursorPager } from "../pagers.js";
import { playerLink } from "./standings.js";

const EVERY_MS = 5_000;
const ROWS = 5;
const pager = cursorPager("flags-pager");

export function clearFlags({ review }) {
  pager.reset();
  fill(byId("flags-note"), review && `${digits(review.factor)} times the usual`, review?.hold && " · holds players");
  draw(review, empty("Loading…"));
}

/** A board keeps its flags when its review is turned off. */
export function followFlags({ board, review, timezone }, signal) {
  async function read(cursor, signal) {
    const { flags, next_cursor } = await call(boardPath(board, "flags"), { query: { cursor, limit: ROWS }, signal });
    const list = el("ul", { class: "items" }, flags.map((flag) => item(flag, timezone)));
    draw(review || flags.length || cursor, flags.length ? list : empty("No flags await review."));
    return next_cursor;
  }

  pager.follow(signal, EVERY_MS, read, (refusal, error) =>
    draw(review, empty(error.isDenial ? "Flags are shown to a key with the scope admin." : refusal)),
  );
}

function draw(isShown, content) {
  byId("flags").hidden = !isShown;
  fill(byId("flags-body"), content);
}

function item({ player_id, event_id, reason, raised_at, held }, timezone) {
  return el(
    "li",
    {},
    el("h3", {}, playerLink(player_id, el("bdi", { class: "name" }, player_id)), held && tag("Held", "warn")),
    el("p", {}, sentence(reason)),
    el("ul", { class: "facts" }, listItems([moment(raised_at, timezone), event_id && `Event ${event_id}`])),
  );
}
