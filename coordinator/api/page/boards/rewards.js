// The tiers of a settled window and the chosen player's reward, or else the tiers that are planned.

import { boardPath, call, fitsInPath, orNull } from "../api.js";
import { byId, el, empty, fill, listItems } from "../dom.js";
import { capitalised, counted, digits, duration, moment, windowTitle } from "../format.js";
import { repeat } from "../loops.js";
import { linkTo } from "../place.js";
import { table } from "../table.js";
import { kindOf } from "./known.js";

const EVERY_MS = 10_000;
const RECENT = 8;

export function clearRewards() {
  byId("rewards").hidden = true;
}

export function followRewards(scene, signal) {
  const { board, window, player, rewards: rules } = scene;
  const list = async (query) => (await call(boardPath(board, "settlements"), { query, signal })).settlements;

  async function rewardIn({ window, revision }) {
    const path = boardPath(board, "players", player, "reward");
    const reward = await orNull(call(path, { query: { window, revision }, signal }), "player");
    if (!reward) return `“${player}” is not in this settlement.`;
    return `“${player}” won ${reward.tier ?? "no tier"}, at rank ${digits(reward.rank)}.`;
  }

  async function refresh() {
    const recent = await list({ limit: RECENT });
    const [settlement] = window && recent.length ? await list({ window, limit: 1 }) : recent;
    const outcome = settlement && player && fitsInPath(player) && (await rewardIn(settlement));
    const ofKind = rules.filter((rule) => rule.window === kindOf(window));
    const toCome = window && settlement ? [] : ofKind.length ? ofKind : rules;
    const names = [...new Set(recent.map((each) => each.window))];
    draw(
      rules.length + recent.length > 0,
      el("ul", { class: "items" }, settlement && settled(settlement, outcome, scene.timezone), toCome.map(planned)),
      !settlement && !toCome.length && empty("This window has not been settled."),
      names.length > 0 && links(names, window && settlement?.window),
    );
  }

  repeat(signal, EVERY_MS, refresh, (refusal) => draw(rules.length > 0, empty(refusal)));
}

function draw(isShown, ...content) {
  byId("rewards").hidden = !isShown;
  fill(byId("rewards-body"), content);
}

const TIER_COLUMNS = [
  ["Tier", "main", ({ name }) => el("span", { class: "cell" }, el("bdi", { class: "name" }, name))],
  ["For", "figure", (tier) => (tier.max_rank ? `Top ${digits(tier.max_rank)}` : `Top ${tier.max_percent}%`)],
];

function settled({ window, revision, total, tiers, changed, settled_at }, outcome, timezone) {
  const facts = [
    `Settled ${moment(settled_at, timezone)}`,
    counted(total, "player"),
    revision > 1 && `Revision ${revision}, in which ${digits(changed)} changed tier`,
  ];
  const columns = [...TIER_COLUMNS, ["Players", "score", ({ players }) => digits(players)]];
  return block(windowTitle(window), facts, table("The tiers", columns, tiers), outcome);
}

function planned({ window, tiers, settle_after_s }) {
  const when = `Settled ${settle_after_s ? `${duration(settle_after_s)} after` : "as soon as"} each window closes`;
  return block(`${capitalised(window)} rewards`, [when], table("The planned tiers", TIER_COLUMNS, tiers));
}

function block(title, facts, tiers, outcome) {
  return el(
    "li",
    {},
    el("h3", {}, el("bdi", { class: "name" }, title)),
    el("ul", { class: "facts" }, listItems(facts)),
    outcome && el("p", { class: "outcome" }, outcome),
    el("div", { class: "scrolls" }, tiers),
  );
}

function links(windows, chosen) {
  const link = (window) => el("a", linkTo({ window, from: "" }), windowTitle(window));
  const items = windows.map((window) => el("li", { "aria-current": window === chosen && "true" }, link(window)));
  return el("ul", { class: "chips", "aria-label": "Recently settled windows" }, items);
}
