// The rules of the board's leagues, and the chosen player's group.

import { boardPath, call, fitsInPath, orNull } from "../api.js";
import { byId, el, empty, fill, listItems, tag } from "../dom.js";
import { capitalised, digits, windowTitle } from "../format.js";
import { repeat } from "../loops.js";
import { kindOf } from "./known.js";
import { standings } from "./standings.js";

const EVERY_MS = 5_000;

export function clearLeague({ leagues, player }) {
  byId("league").hidden = !leagues;
  if (leagues) draw(leagues, null, empty(player ? "Loading…" : "Find a player to see their group."));
}

export function followLeague({ board, window, player, leagues }, signal) {
  if (!leagues || !player) return;
  const tell = (text, league) => draw(leagues, league, empty(text));
  if (!fitsInPath(player)) return tell(`A browser cannot ask for the league of “${player}”.`);

  async function refresh() {
    const query = { window: kindOf(window) === leagues.window ? window : "", profiles: true };
    const league = await orNull(call(boardPath(board, "players", player, "league"), { query, signal }), "player");
    if (!league) return tell(`“${player}” is in no league in this window.`);
    if (league.group === null) return tell(`“${player}” joins a group with their next event.`, league);
    const group = standings("The group", league.entries, player, (entry) => move(league, entry.player_id));
    const isFirst = !byId("league").querySelector(".scrolls");
    draw(leagues, league, el("div", { class: "scrolls" }, group));
    if (isFirst) centreOnPlayer(byId("league").querySelector(".scrolls"));
  }

  repeat(signal, EVERY_MS, refresh, (refusal) => tell(refusal));
}

function centreOnPlayer(list) {
  list.scrollTop = list.querySelector("[aria-current]").offsetTop - list.clientHeight / 2;
}

function move({ promoted, demoted, final }, id) {
  const words = (way) => el("span", { class: "words" }, ` ${final ? "Moved" : "Going"} ${way}`);
  if (promoted.includes(id)) return tag(["▲", words("up")], "good");
  return demoted.includes(id) && tag(["▼", words("down")], "warn");
}

function draw({ window, size, promote, demote, divisions }, league, body) {
  const rules = [capitalised(window), `Groups of ${size}`, `${promote} up, ${demote} down`];
  const step = (name) => el("li", { "aria-current": name === league?.division && "true" }, el("bdi", {}, name));
  const group = league && league.group !== null && ` · group ${digits(league.group)}`;
  fill(byId("league-note"), league && windowTitle(league.window), group);
  fill(
    byId("league-body"),
    el("ul", { class: "facts" }, listItems(rules)),
    el("ol", { class: "chips", "aria-label": "Divisions, lowest first" }, divisions.map(step)),
    body,
  );
}
