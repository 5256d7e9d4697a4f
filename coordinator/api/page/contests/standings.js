// The chosen contest's standings.

import { call, contestPath } from "../api.js";
import { byId, el, empty, fill } from "../dom.js";
import { digits } from "../format.js";
import { repeat } from "../loops.js";
import { rankPager, ROWS } from "../pagers.js";
import { pill, stalled } from "../pill.js";
import { currentPlace, linkTo, rowOf } from "../place.js";
import { figure, medal, table } from "../table.js";

const EVERY_MS = 2_000;
const showPager = rankPager("contest-pager");
const setPill = pill("contest-live");
let page = null;

export function clearStandings({ contest }) {
  fill(byId("contest-title"), contest ? `Contest ${contest}` : "Standings");
  tell(contest ? "Loading…" : "No contest is chosen.");
}

export function followStandings(scene, signal) {
  if (!scene.contest) return;
  if (scene.state === "open") return tell("The standings appear once the match is frozen.");

  async function refresh() {
    const query = { limit: ROWS, from_rank: rowOf(scene) };
    page = { ...(await call(contestPath(scene.contest, "leaderboard"), { query, signal })), first: query.from_rank };
    setPill(page.final ? "Final" : "Live");
    drawStandings();
  }

  repeat(signal, EVERY_MS, refresh, tell, (error) => setPill(stalled(error)));
}

export function drawStandings() {
  if (!page) return;
  const { entries, first, total, version, next_cursor } = page;
  const nothing = total ? `The standings end before rank ${digits(first)}.` : "This contest has no entries.";
  fill(byId("contest-version"), `Version ${digits(version)}`);
  fill(byId("contest-body"), entries.length ? placings("The standings", entries, page.final) : empty(nothing));
  showPager({ first, count: entries.length, total, hasNext: Boolean(next_cursor) });
}

export function placings(caption, entries, isFinal) {
  const link = ({ team_id: id }) =>
    el("a", { ...linkTo({ team: id }, "team"), title: id }, el("span", { class: "name" }, id));
  const columns = [
    ["Rank", "rank", medal],
    ["Team", "main", link],
    ["Points", "score", ({ score }) => figure(score)],
    prizeColumn(isFinal),
  ];
  return table(caption, columns, entries, ({ team_id }) => team_id === currentPlace().team);
}

export const prizeOf = ({ prize, projected_prize }) => prize ?? projected_prize;

export const prizeColumn = (isFinal) => [
  isFinal ? "Prize" : "Prize now",
  "figure",
  (row) => (prizeOf(row) ? figure(prizeOf(row)) : "–"),
];

function tell(text) {
  page = null;
  setPill("");
  showPager(null);
  fill(byId("contest-version"));
  fill(byId("contest-body"), empty(text));
}
