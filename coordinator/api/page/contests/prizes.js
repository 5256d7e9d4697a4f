// The chosen contest's prizes and limits.

import { call, contestPath } from "../api.js";
import { byId, el, empty, fill } from "../dom.js";
import { counted, digits } from "../format.js";
import { repeat } from "../loops.js";
import { hrefWith, redirect } from "../place.js";
import { figure, table } from "../table.js";

const EVERY_MS = 15_000;
const ranksOf = ({ first_rank: first, last_rank: last }) =>
  first === last ? `Rank ${digits(first)}` : `Ranks ${digits(first)}–${digits(last)}`;
const COLUMNS = [
  ["Place", "main", (prize) => el("span", { class: "cell" }, el("span", { class: "name" }, ranksOf(prize)))],
  ["Each wins", "score", ({ amount }) => figure(amount)],
];

export const poolOf = ({ prizes }) =>
  prizes.reduce((sum, { first_rank, last_rank, amount }) => sum + (last_rank - first_rank + 1) * amount, 0);

export function clearPrizes() {
  byId("prizes").hidden = true;
}

export function followContest(place, signal) {
  if (!place.contest) return;

  async function refresh() {
    const { match, prizes, max_entries_per_owner: most } = await call(contestPath(place.contest), { signal });
    if (match !== place.match) return redirect(hrefWith({ match }));
    const list = el("div", { class: "scrolls" }, table("The prizes", COLUMNS, prizes));
    byId("prizes").hidden = false;
    fill(byId("prizes-note"), "In minor units", most && ` · up to ${counted(most, "entry", "entries")} an owner`);
    fill(byId("prizes-body"), prizes.length ? list : empty("This contest has no prizes."));
  }

  repeat(signal, EVERY_MS, refresh, clearPrizes); // the standings tell of a refusal
}
