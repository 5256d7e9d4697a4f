// One player's standing and neighbours.

import { boardPath, call, fitsInPath, orNull } from "../api.js";
import { byId, el, empty, onSubmit } from "../dom.js";
import { digits, nameOf } from "../format.js";
import { repeat } from "../loops.js";
import { go, hrefWith, redirect, viewOf } from "../place.js";
import { resultCard } from "../result.js";
import { markPlayer } from "./distribution.js";
import { standings } from "./standings.js";

const EVERY_MS = 3_000;
const EACH_SIDE = 2;
const card = resultCard("player");

onSubmit("search", () => go(hrefWith({ player: byId("player-id").value })));

export function startSearch({ player }) {
  card.start(player, "Enter a player’s id, or choose one from the top.");
  markPlayer(null);
}

export function followPlayer(place, signal) {
  if (!place.player) return;

  function tell(text) {
    card.tell(text);
    markPlayer(null);
  }

  async function refresh() {
    const standing = await find(place, signal);
    if (!standing) return tell(`No player with the id “${place.player}” has a score here.`);
    if (standing.player_id !== place.player) return redirect(hrefWith({ player: standing.player_id }));
    const spoken = `${nameOf(standing)}: ${standing.label}. ${rankText(standing)}.`;
    card.show(spoken, el("div", { class: "found" }, summary(standing), neighbours(standing)));
    markPlayer(standing);
  }

  repeat(signal, EVERY_MS, refresh, tell);
}

/** An id may really end in a space, so it is tried as it was typed first. Its spaces may also make it too long. */
async function find(place, signal) {
  const trimmed = place.player.trim();
  if (!trimmed || trimmed === place.player) return lookUp(place, signal);
  const typed = await lookUp(place, signal).catch((error) => (error.isPassing ? Promise.reject(error) : null));
  return typed ?? lookUp({ ...place, player: trimmed }, signal);
}

async function lookUp(place, signal) {
  const query = { ...viewOf(place), profiles: true };
  const ask = (path, options) => orNull(call(boardPath(place.board, ...path), { query, signal, ...options }), "player");
  if (!fitsInPath(place.player)) {
    const [standing] = (await ask(["ranks"], { body: { player_ids: [place.player] } })).standings;
    return standing && { ...standing, neighbours: await rowsAround(standing, query, ask) };
  }
  try {
    return await ask(["players", place.player], { query: { ...query, around: EACH_SIDE } });
  } catch (error) {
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
    if (error.isPassing) throw error;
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
