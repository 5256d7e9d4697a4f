// The live top, and the pages below it.

import { boardPath, call, events } from "../api.js";
import { byId, empty, fill } from "../dom.js";
import { digits } from "../format.js";
import { repeat } from "../loops.js";
import { rankPager, ROWS } from "../pagers.js";
import { pill, stalled } from "../pill.js";
import { rowOf, viewOf } from "../place.js";
import { chosenWindow, known, learn, onLearning } from "./known.js";
import { standings } from "./standings.js";

const LOWER_PAGES_EVERY_MS = 3_000;
const WINDOW_STATES = { open: "Live", closed: "Closed", archived: "Closed", upcoming: "Upcoming" };
const showPager = rankPager("top-pager");
const setPill = pill("live");
let page = null;
/** What the pill says in place of the window's state. */
let hitch = "";

export function followTop(place, signal) {
  const [first, query] = [rowOf(place), { ...viewOf(place), limit: ROWS, profiles: true }];

  function show(answer) {
    [page, hitch] = [{ ...answer, first }, null];
    learn({ window: answer.window, total: answer.total });
    draw();
  }

  async function listen(recovered) {
    for await (const answer of events(boardPath(place.board, "top", "events"), { query, signal })) {
      if (signal.aborted) return;
      recovered();
      show(answer);
    }
  }

  async function poll() {
    show(await call(boardPath(place.board, "top"), { query: { ...query, from_rank: first }, signal }));
  }

  function refuse(text) {
    [page, hitch] = [null, ""];
    draw();
    fill(byId("top-body"), empty(text));
    // Below a tiered board's exact top, the way back is to the last rows that it lists.
    showPager({ first, count: 0, total: Math.min(place.exact_top, known.total ?? Infinity), hasNext: false });
  }

  function stall(error) {
    hitch = stalled(error);
    draw();
  }

  if (first === 1) repeat(signal, 0, listen, refuse, stall);
  else repeat(signal, LOWER_PAGES_EVERY_MS, poll, refuse, stall);
}

export function clearTop() {
  [page, hitch] = [null, "Connecting"];
  learn({ window: null, total: null });
  draw();
  fill(byId("top-body"), empty("Loading…"));
  showPager(null);
}

onLearning(["place", "windows", "total"], draw);

function draw() {
  setPill(hitch ?? windowState());
  if (!page) return;
  const { entries, first, next_cursor } = page;
  const nothing = page.total ? `The standings end before rank ${digits(first)}.` : "Nobody has a score here yet.";
  fill(byId("top-title"), first === 1 ? "Top players" : "Standings");
  fill(byId("top-body"), entries.length ? standings("The standings", entries, known.place.player) : empty(nothing));
  // The live top is not sent again when a player joins below it.
  const hasGrown = page.total === first + ROWS - 1 && known.total > page.total;
  showPager({ first, count: entries.length, total: known.total, hasNext: Boolean(next_cursor) || hasGrown });
}

function windowState() {
  const { window } = known.place;
  if (!window) return "Live";
  if (!known.windows) return "Connecting";
  return WINDOW_STATES[chosenWindow()?.state] ?? (window.includes(":") ? "" : "Live");
}
