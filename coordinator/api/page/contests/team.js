// One team's rank and prize in the chosen contest, with its line-up and its other contests.

import { call, contestPath, matchPath, orNull } from "../api.js";
import { byId, el, empty, fill, listItems, onSubmit } from "../dom.js";
import { digits } from "../format.js";
import { repeat } from "../loops.js";
import { go, hrefWith } from "../place.js";
import { resultCard } from "../result.js";
import { table } from "../table.js";
import { contestLink } from "./list.js";
import { placings, prizeColumn, prizeOf } from "./standings.js";

const EVERY_MS = 3_000;
const EACH_SIDE = 2;
const MOST_CONTESTS = 20;
const card = resultCard("team");

onSubmit("find-team", () => {
  const typed = byId("team-id").value.trim();
  go(hrefWith({ team: typed && String(BigInt(typed)) }));
});

export function startSearch({ team }) {
  card.start(team, "Enter a team’s id, or choose one from the standings.");
}

export function followTeam({ match, contest, team: id, state }, signal) {
  if (!id) return;
  if (state === "open") return card.tell("Teams can be looked up once the match is frozen.");

  /** A cancelled contest refuses, but the team still has its others. */
  async function rankHere() {
    try {
      return await call(contestPath(contest, "teams", id, "rank"), { query: { around: EACH_SIDE }, signal });
    } catch (error) {
      if (error.isPassing) throw error;
      return null;
    }
  }

  async function refresh() {
    const query = { limit: MOST_CONTESTS };
    const team = await orNull(call(matchPath(match, "teams", id), { query, signal }), "team");
    if (!team) return card.tell(`This match has no team ${id}.`);
    const here = contest && (await rankHere());
    const absent = `Team ${id} is not in the standings of this contest.`;
    card.show(
      here ? `Team ${id}: rank ${digits(here.rank)} of ${digits(here.total)}. ${prizeText(here)}.` : absent,
      here ? el("div", { class: "found" }, summary(here), neighbours(here)) : empty(absent),
      lineUp(team.team),
      otherContests(team, contest),
    );
  }

  repeat(signal, EVERY_MS, refresh, card.tell);
}

function prizeText(standing) {
  const prize = prizeOf(standing);
  if (standing.final) return prize ? `Won ${digits(prize)}` : "No prize";
  return `${prize ? `Wins ${digits(prize)}` : "No prize"} as it stands`;
}

function summary(standing) {
  return el(
    "div",
    { class: "summary" },
    el("span", { class: "name" }, `Team ${standing.team_id}`),
    el("strong", {}, `Rank ${digits(standing.rank)}`),
    el("span", {}, `of ${digits(standing.total)}, with ${digits(standing.score)} points`),
    el("span", {}, prizeText(standing)),
  );
}

const neighbours = (standing) => placings("Neighbours", standing.neighbours, standing.final);

function lineUp({ athletes, captain, vice_captain, owner_id }) {
  const facts = [`Athletes ${athletes.join(", ")}`, `Captain ${captain}`, `Vice-captain ${vice_captain}`];
  return el("ul", { class: "facts below" }, listItems([...facts, owner_id && `Owner ${owner_id}`]));
}

function otherContests({ contests, final, next_cursor }, chosen) {
  const others = contests.filter(({ contest_id }) => contest_id !== chosen);
  const columns = [
    ["Also in contest", "main", contestLink],
    ["Rank", "score", ({ rank, total }) => `${digits(rank)} of ${digits(total)}`],
    prizeColumn(final),
  ];
  const more = next_cursor && el("p", { class: "note" }, "The team is in more contests than these.");
  return others.length > 0 && el("div", { class: "scrolls" }, table("Its other contests", columns, others), more);
}
