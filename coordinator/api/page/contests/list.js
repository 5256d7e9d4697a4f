// A match's contests.

import { call, matchPath } from "../api.js";
import { byId, el, empty, fill, tag } from "../dom.js";
import { digits } from "../format.js";
import { cursorPager } from "../pagers.js";
import { currentPlace, hrefWith, linkTo, redirect } from "../place.js";
import { figure, table } from "../table.js";
import { poolOf } from "./prizes.js";

const EVERY_MS = 5_000;
const ROWS = 6;
const pager = cursorPager("contests-pager");
let contests = null;

export function clearContests() {
  pager.reset();
  tell("Loading…");
}

export function followContests({ match }, signal) {
  async function read(after, signal) {
    // One more than is shown tells whether there is a next page.
    const found = (await call(matchPath(match, "contests"), { query: { after, limit: ROWS + 1 }, signal })).contests;
    contests = found.slice(0, ROWS);
    if (found.length && !currentPlace().contest) redirect(hrefWith({ contest: found[0].contest_id }));
    drawContests();
    return found.length > ROWS && contests.at(-1).contest_id;
  }

  pager.follow(signal, EVERY_MS, read, tell);
}

export function drawContests() {
  if (!contests) return;
  const columns = [
    ["Contest", "main", contestLink],
    ["Entries", "figure", (contest) => (contest.cancelled ? tag("Cancelled") : entriesOf(contest))],
    ["Prizes", "score", (contest) => (contest.cancelled ? "–" : figure(poolOf(contest)))],
  ];
  const isChosen = ({ contest_id }) => contest_id === currentPlace().contest;
  const list = contests.length && table("The match’s contests", columns, contests, isChosen);
  fill(byId("contests-body"), list || empty("This match has no contests yet."));
}

export function contestLink({ contest_id: id }) {
  const attributes = { ...linkTo({ contest: id, from: "" }, "contest"), title: id };
  return el("a", attributes, el("span", { class: "name" }, id));
}

/** The count is null while a very large match is open. */
const entriesOf = ({ entries, capacity }) => `${digits(entries ?? "?")}${capacity ? ` of ${digits(capacity)}` : ""}`;

function tell(text) {
  contests = null;
  fill(byId("contests-body"), empty(text));
}
