// One player's standing and neighbours.

import { boardPath, call } from "./api.js";
import { markPlayer } from "./distribution.js";
import { byId, el, empty, fill } from "./dom.js";
import { digits, nameOf } from "./format.js";
import { repeat } from "./loops.js";
import { viewOf } from "./place.js";
import { standings } from "./standings.js";

const EVERY_MS = 3_000;
const EACH_SIDE = 2;

export function followPlayer(place, signal) {
  if (!place.player) return;
  let isFirst = true;

  function announce(text) {
    if (isFirst) fill(byId("player-spoken"), text);
    isFirst = false;
  }

  function tell(text) {
    clearPlayer(text);
    announce(text);
  }

  async function refresh() {
    const standing = await lookUp(place, signal);
    if (!standing) return tell(`No player with the id “${place.player}” has a score here.`);
    fill(byId("player-body"), el("div", { class: "found" }, summary(standing), neighbours(standing)));
    markPlayer(standing);
    announce(`${nameOf(standing)}: ${standing.label}. ${rankText(standing)}.`);
  }

  repeat(signal, EVERY_MS, refresh, tell);
}

export function clearPlayer(text) {
  fill(byId("player-body"), empty(text));
  markPlayer(null);
}

async function lookUp(place, signal) {
  const query = { ...viewOf(place), profiles: true };
  const ask = (path, options) => call(boardPath(place.board, ...path), { query, signal, ...options });
  // A browser resolves these two in a path, even when they are percent-encoded.
  if ([".", ".."].includes(place.player)) {
    const [standing] = (await ask(["ranks"], { body: { player_ids: [place.player] } })).standings;
    return standing && { ...standing, neighbours: await rowsAround(standing, query, ask) };
  }
  try {
    return await ask(["players", place.player], { query: { ...query, around: EACH_SIDE } });
  } catch (error) {
    if (error.code === "NOT_FOUND") return null;
    if (error.code !== "FAILED_PRECONDITION") throw error;
    return ask(["players", place.player]); // below a tiered board's exact top, nobody has neighbours
  }
}

/** Empty if the player is not among them: far down a long tie, or below a tiered board's exact top. */
async function rowsAround({ rank, player_id }, query, ask) {
  const rows = { from_rank: Math.max(1, rank - EACH_SIDE), limit: 2 * EACH_SIDE + 1 };
  try {
    const { entries } = await ask(["top"], { query: { ...query, ...rows } });
    return entries.some((entry) => entry.player_id === player_id) ? entries : [];
  } catch (error) {
    if (error.isOutage) throw error;
    return [];
  }
}

const rankText = ({ exact, rank, total }) => `${exact ? "Rank" : "About rank"} ${digits(rank)} of ${digits(total)}`;

function summary(standing) {
  const { exact, rank_low: low, rank_high: high } = standing;
  const bounds = low < high ? `: the rank is between ${digits(low)} and ${digits(high)}` : "";
  return el(
    "div",
    { class: "summary" },
    el("bdi", { class: "name" }, nameOf(standing)),
    el("strong", {}, standing.label),
    el("span", {}, rankText(standing)),
    el("span", {}, `Score ${digits(standing.score)}`),
    !exact && el("small", {}, `An estimate${bounds}.`),
  );
}

function neighbours(standing) {
  if (standing.neighbours?.length) return standings("Neighbours", standing.neighbours, standing.player_id);
  return empty("Neighbours cannot be listed this far down the board.");
}
