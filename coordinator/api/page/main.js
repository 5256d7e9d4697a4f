// Decides which screen shows, and keeps the cards on the place that the URL names.

import { call, key } from "./api.js";
import { clearDistribution, followDistribution } from "./distribution.js";
import { byId, fill } from "./dom.js";
import { access, repeat } from "./loops.js";
import { drawPickers, followPickers } from "./pickers.js";
import { currentPlace, hrefWith } from "./place.js";
import { clearPlayer, followPlayer } from "./player.js";
import { clearShards, followShards } from "./shards.js";
import { clearTop, drawTop, followTop } from "./top.js";

const BOARDS_EVERY_MS = 5_000;
let boards = null;
let session = new AbortController();

/** Follows something anew when what it shows has changed, or after the page was out of sight. */
function part(fields, clear, follow) {
  let shown, following, stop;
  return (place, board) => {
    const wanted = JSON.stringify([Boolean(board), ...fields.map((field) => place[field])]);
    if (wanted === shown && !following.aborted) return;
    stop?.abort();
    if (wanted !== shown) clear(place);
    stop = new AbortController();
    [shown, following] = [wanted, AbortSignal.any([session.signal, stop.signal])];
    if (board) follow(place, following);
  };
}

function startSearch({ player }) {
  byId("player-id").value = player;
  clearPlayer(player ? "Loading…" : "Enter a player’s id, or choose one from the top.");
}

const VIEW = ["board", "window", "segment"];
const PARTS = [
  part(["board", "window"], () => {}, (place, signal) => followPickers(place, signal, render)),
  part(VIEW, () => clearTop(), followTop),
  part(VIEW, () => clearDistribution(), followDistribution),
  part([...VIEW, "player"], startSearch, followPlayer),
  part(["board"], () => clearShards(), followShards),
];

function showScreen(id) {
  for (const screen of ["sign-in", "no-boards", "dashboard"]) byId(screen).hidden = screen !== id;
  byId("forget-key").hidden = !key.get();
}

function render() {
  if (!boards || session.signal.aborted) return;
  if (boards.length && !currentPlace().board) history.replaceState(null, "", hrefWith({ board: boards[0].name }));
  const place = currentPlace();
  const board = boards.find((board) => board.name === place.board);
  document.title = board ? `${board.name} · Shardboard` : "Shardboard";
  showScreen(boards.length ? "dashboard" : "no-boards");
  byId("cards").hidden = !board;
  drawPickers(boards, board);
  for (const update of PARTS) update(place, board);
  drawTop();
}

function start() {
  session.abort();
  const { signal } = (session = new AbortController());

  async function refresh() {
    ({ boards } = await call("v1/boards", { signal }));
    render();
  }

  repeat(signal, BOARDS_EVERY_MS, refresh);
}

function askForKey() {
  const problem = key.get() && "That key is unknown, or has been revoked.";
  session.abort();
  boards = null;
  key.forget();
  showScreen("sign-in");
  fill(byId("key-problem"), problem);
  byId("key").focus();
}

function go(href) {
  if (href !== location.search) history.pushState(null, "", href);
  render();
}

byId("board").addEventListener("change", ({ target }) =>
  go(hrefWith({ board: target.value, window: "", segment: "", player: "" })),
);
for (const field of ["window", "segment"]) {
  byId(field).addEventListener("change", ({ target }) => go(hrefWith({ [field]: target.value })));
}
byId("search").addEventListener("submit", (event) => {
  event.preventDefault();
  go(hrefWith({ player: byId("player-id").value }));
});
byId("cards").addEventListener("click", (event) => {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
  if (!byId("cards").contains(document.activeElement)) byId("player").focus({ preventScroll: true });
  byId("player").scrollIntoView({ block: "nearest" });
});
byId("sign-in").addEventListener("submit", (event) => {
  event.preventDefault();
  key.set(byId("key").value.trim());
  byId("key").value = "";
  start();
});
byId("forget-key").addEventListener("click", () => {
  key.forget();
  location.reload();
});
access.addEventListener("refused", askForKey);
addEventListener("popstate", render);
// A browser gives a server six connections over all tabs, so a tab out of sight lets go of its stream.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) session.abort();
  else if (byId("sign-in").hidden) start();
});

if (!document.hidden) start();
