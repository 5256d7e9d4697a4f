// Keeps the cards of a board on the place that the URL names.

import { byId } from "../dom.js";
import { part } from "../loops.js";
import { currentPlace } from "../place.js";
import { clearDistribution, followDistribution } from "./distribution.js";
import { clearFlags, followFlags } from "./flags.js";
import "./heading.js";
import { learn } from "./known.js";
import { clearLeague, followLeague } from "./league.js";
import { followSegments, followWindows } from "./pickers.js";
import { followPlayer, startSearch } from "./player.js";
import { clearRewards, followRewards } from "./rewards.js";
import "./schedules.js";
import { clearShards, followShards } from "./shards.js";
import { clearTop, followTop } from "./top.js";

const VIEW = ["board", "window", "segment"];
const PARTS = [
  part(["board"], { clear: () => learn({ windows: null }) }),
  part(["board", "season", "schedules"], { follow: followWindows }),
  part(VIEW, { clear: () => clearTop() }),
  part([...VIEW, "from"], { follow: followTop }),
  part([...VIEW, "player"], { clear: startSearch, follow: followPlayer }),
  part(VIEW, { clear: () => clearDistribution(), follow: followDistribution }),
  part(["board"], { clear: () => clearShards(), follow: followShards }),
  part(["board", "window", "player", "leagues"], { clear: clearLeague, follow: followLeague }),
  part(["board"], { clear: clearRewards }),
  part(["board", "window", "player", "rewards"], { follow: followRewards }),
  part(["board", "review"], { clear: clearFlags, follow: followFlags }),
  // Last, because it may use up a second of a key's rate.
  part(["board", "window"], { clear: () => learn({ segments: [] }), follow: followSegments }),
];

/** With no `board`, the cards make no calls. */
export function showBoard(boards, board, session) {
  const place = currentPlace();
  byId("cards").hidden = byId("competitions").hidden = !board;
  byId("cards").classList.toggle("finding", Boolean(place.player));
  learn({ place, boards: boards.map(({ name }) => name), board: board ?? null });
  for (const update of PARTS) update(board ? { ...board, ...place } : null, session);
}
