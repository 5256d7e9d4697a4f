// The histogram of scores, with the chosen player marked.

import { boardPath, call } from "../api.js";
import { byId, el, empty, fill } from "../dom.js";
import { counted, digits, nameOf } from "../format.js";
import { repeat } from "../loops.js";
import { viewOf } from "../place.js";
import { learn } from "./known.js";

const EVERY_MS = 5_000;
const BUCKETS = 60;
const AXIS_CHARACTERS = 72;
let distribution = null;
let marked = null;

export function followDistribution(place, signal) {
  async function refresh() {
    const query = { ...viewOf(place), buckets: BUCKETS };
    distribution = await call(boardPath(place.board, "distribution"), { query, signal });
    learn({ total: distribution.total });
    draw();
  }

  repeat(signal, EVERY_MS, refresh, clearDistribution);
}

export function markPlayer(standing) {
  marked = standing;
  if (distribution) draw();
}

export function clearDistribution(text = "Loading…") {
  distribution = null;
  fill(byId("distribution-note"));
  fill(byId("distribution-body"), empty(text));
}

function draw() {
  const { buckets, total, exact } = distribution;
  if (!total) return clearDistribution("No scores to show yet.");
  const most = Math.max(...buckets.map((bucket) => bucket.players));
  const at = marked ? buckets.findIndex((bucket) => holds(bucket, marked.score)) : -1;
  const bars = buckets.map((bucket, index) =>
    el("div", {
      class: index === at ? "column marked" : "column",
      title: describe(bucket),
      style: { "--share": bucket.players / most, "--least": bucket.players ? "2px" : "0px" },
    }),
  );
  const commonest = describe(buckets.find((bucket) => bucket.players === most));
  const where = at < 0 ? "" : ` ${nameOf(marked)} is in the range ${describe(buckets[at])}.`;
  fill(byId("distribution-note"), `${counted(total, "player")}${exact ? "" : " · bars are estimates"}`);
  fill(
    byId("distribution-body"),
    el(
      "div",
      { class: "histogram", role: "img", "aria-label": `Players by score. Most common: ${commonest}.${where}` },
      el("div", { class: "flag-row" }, at >= 0 && flag((at + 0.5) / buckets.length)),
      el("div", { class: "columns" }, bars),
      el("div", { class: "axis" }, ticks(buckets)),
    ),
  );
}

/** All scores of a board have as many decimals, so without the point they compare as integers. */
const units = (text) => BigInt(text.replace(".", ""));

function widthOf(buckets) {
  const { low, high } = buckets.find((bucket) => bucket.low !== null && bucket.high !== null);
  return units(high) - units(low);
}

function holds({ low, high }, score) {
  return (low === null || units(low) <= units(score)) && (high === null || units(score) < units(high));
}

function describe({ low, high, players }) {
  const range =
    low === null ? `under ${digits(high)}` : `${digits(low)} ${high === null ? "and up" : `to under ${digits(high)}`}`;
  return `${range} (${counted(players, "player")})`;
}

function flag(at) {
  const name = el("bdi", { class: "name" }, nameOf(marked));
  return el("span", { class: "flag", style: { "--at": at } }, name, digits(marked.score));
}

/** As many round edges as fit. A phone shows every other one. */
function ticks(buckets) {
  const edges = [buckets[0].low, ...buckets.map((bucket) => bucket.high)];
  const widest = Math.max(...edges.map((edge) => digits(edge ?? "").length));
  const room = Math.min(8, Math.floor(AXIS_CHARACTERS / (widest + 4)));
  const step = [1, 2, 5, 10, 20, 50, 100].find((step) => edges.length / step <= room);
  const stride = BigInt(step) * widthOf(buckets);
  return edges.map(
    (edge, at) =>
      edge !== null &&
      (step === 1 || units(edge) % stride === 0n) &&
      el("span", { style: { "--at": at / buckets.length } }, digits(edge)),
  );
}
