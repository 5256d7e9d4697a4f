// The size and state of each shard, and the progress of any job.

import { boardPath, call } from "./api.js";
import { byId, el, empty, fill } from "./dom.js";
import { capitalised, counted, digits } from "./format.js";
import { repeat } from "./loops.js";

const EVERY_MS = 2_000;
const MOST_LABELLED = 32;
// A shard that is a moment behind the ledger is the ordinary state of a busy board.
const isWell = (shard) => ["ready", "behind"].includes(shard.state);

export function followShards({ board }, signal) {
  repeat(signal, EVERY_MS, async () => draw(await call(boardPath(board, "status"), { signal })), clearShards);
}

export function clearShards(text = "Loading…") {
  fill(byId("shards-note"));
  fill(byId("shards-body"), empty(text));
}

function draw({ board, shards, jobs }) {
  const sizes = shards.map((shard) => shard.players);
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const spread = least === most ? counted(most, "player") : `${digits(least)} to ${digits(most)} players`;
  const note = `All-time · ${board.layout} layout · ${spread}${shards.length > 1 ? " each" : ""}`;
  const columns = shards.map((shard) =>
    el(
      "li",
      { title: describe(shard), "aria-label": describe(shard) },
      el("div", { class: isWell(shard) ? "column" : "column ill", style: { "--share": shard.players / (most || 1) } }),
      shards.length <= MOST_LABELLED && el("span", { "aria-hidden": "true" }, shard.index),
    ),
  );
  fill(byId("shards-note"), note);
  fill(
    byId("shards-body"),
    el("ol", { class: shards.length > MOST_LABELLED ? "shards many" : "shards" }, columns),
    problems(shards),
    jobs.map(progress),
  );
}

function describe({ index, players, state, first_score }) {
  const band = first_score === null ? "" : `, from score ${digits(first_score)}`;
  return `Shard ${index}: ${counted(players, "player")}${band}, ${state}`;
}

function problems(shards) {
  const states = shards.filter((shard) => !isWell(shard)).map((shard) => shard.state);
  const counts = [...new Set(states)].map(
    (state) => `${counted(states.filter((other) => other === state).length, "shard")} ${state}`,
  );
  return counts.length > 0 && el("p", { class: "problem" }, counts.join(", "));
}

function progress({ job, done, total }) {
  const share = total ? Math.min(1, done / total) : 0;
  return el(
    "label",
    { class: "job" },
    el("strong", {}, `${capitalised(job)} in progress`),
    el("span", {}, `${digits(done)} of ${counted(total, "player")} · ${Math.floor(100 * share)}%`),
    el("progress", { value: share }),
  );
}
