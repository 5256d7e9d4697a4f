// The size and state of each shard, and the progress of any job.

import { boardPath, call } from "../api.js";
import { byId, el, empty, fill } from "../dom.js";
import { capitalised, counted, digits } from "../format.js";
import { repeat } from "../loops.js";

const EVERY_MS = 2_000;
const MOST_LABELLED = 32;
// A shard that is a moment behind the ledger is the ordinary state of a busy board.
const isWell = (shard) => ["ready", "behind"].includes(shard.state);
const isCounted = (shard) => isWell(shard) || shard.state === "refilling";
const isUnreachable = (shard) => shard.state === "unreachable";
const classOf = (shard) => (isWell(shard) ? "column" : isUnreachable(shard) ? "column unknown" : "column ill");

export function followShards({ board }, signal) {
  repeat(signal, EVERY_MS, async () => draw(await call(boardPath(board, "status"), { signal })), clearShards);
}

export function clearShards(text = "Loading…") {
  fill(byId("shards-note"));
  fill(byId("shards-body"), empty(text));
}

function draw({ board, shards, jobs }) {
  const sizes = shards.filter(isCounted).map((shard) => shard.players);
  const most = Math.max(1, ...sizes);
  const columns = shards.map((shard) =>
    el(
      "li",
      { title: describe(shard), "aria-label": describe(shard) },
      el("div", { class: classOf(shard), style: { "--share": Math.min(1, shard.players / most) } }),
      shards.length <= MOST_LABELLED && el("span", { "aria-hidden": "true" }, shard.index),
    ),
  );
  fill(byId("shards-note"), `All-time · ${board.layout} layout · ${spread(sizes, shards.length)}`);
  fill(
    byId("shards-body"),
    el("ol", { class: shards.length > MOST_LABELLED ? "shards many" : "shards" }, columns),
    problems(shards),
    jobs.map(progress),
  );
}

/** Of the shards that hold all their players. */
function spread(sizes, shards) {
  if (!sizes.length) return "sizes unknown";
  const [least, most] = [Math.min(...sizes), Math.max(...sizes)];
  const range = least === most ? counted(most, "player") : `${digits(least)} to ${digits(most)} players`;
  if (sizes.length < shards) return `${range} in ${sizes.length} of ${shards} shards`;
  return shards > 1 ? `${range} each` : range;
}

function describe(shard) {
  const { index, players, state, first_score } = shard;
  const band = first_score === null ? "" : `, from score ${digits(first_score)}`;
  return `Shard ${index}: ${isUnreachable(shard) ? "size unknown" : counted(players, "player")}${band}, ${state}`;
}

function problems(shards) {
  const states = shards.filter((shard) => !isWell(shard)).map((shard) => shard.state);
  const counts = [...new Set(states)].map(
    (state) => `${counted(states.filter((other) => other === state).length, "shard")} ${state}`,
  );
  return counts.length > 0 && el("p", { class: "problem" }, counts.join(", "));
}

function progress({ job, done, total, views }) {
  const share = total ? Math.min(1, done / total) : 0;
  return el(
    "label",
    { class: "job" },
    el("strong", {}, capitalised(job), views ? ` of windows and segments: ${digits(views)} to go` : " in progress"),
    el("span", {}, `${digits(done)} of ${counted(total, "player")} · ${Math.floor(100 * share)}%`),
    el("progress", { value: share }),
  );
}
