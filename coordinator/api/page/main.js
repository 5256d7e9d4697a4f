// Asks for a key, and decides which screen shows.

import { call, key } from "./api.js";
import { showBoard } from "./boards/screen.js";
import { showMatch } from "./contests/screen.js";
import { byId, fill, onSubmit, reveal } from "./dom.js";
import { access, repeat } from "./loops.js";
import { currentPlace, go, hrefOf, hrefWith, places, redirect } from "./place.js";

const LISTS_EVERY_MS = 5_000;
let boards = null;
let matches = null;
let isKeyNew = false;
let session = new AbortController();

const named = (items, wanted) => items?.find(({ name }) => name === wanted);
const isOfContests = ({ match, contest }) => Boolean(match || contest);
const firstMatch = () => matches?.find(({ state }) => state === "frozen") ?? matches?.[0];

function showScreen(id) {
  for (const screen of ["sign-in", "no-boards", "dashboard", "match-day"]) byId(screen).hidden = screen !== id;
  byId("forget-key").hidden = !key.get();
  byId("tabs").hidden = !(boards?.length && (matches?.length || id === "match-day"));
}

function render() {
  const place = currentPlace();
  const isContests = isOfContests(place);
  if (!boards || session.signal.aborted || (!matches && (isContests || !boards.length))) return;
  if (isKeyNew && leaveWhatIsUnseen(place)) return;
  if (!place.match && (isContests || !boards.length) && matches.length) {
    return redirect(hrefWith({ match: firstMatch().name }));
  }
  if (!place.board && !isContests && boards.length) return redirect(hrefWith({ board: boards[0].name }));

  const shown = isContests ? named(matches, place.match) : named(boards, place.board);
  document.title = shown ? `${shown.name} · Shardboard` : "Shardboard";
  showScreen(isContests ? "match-day" : boards.length ? "dashboard" : "no-boards");
  drawTab("boards-tab", !isContests, isContests ? { board: boards[0]?.name } : place);
  drawTab("contests-tab", isContests, isContests ? place : { match: firstMatch()?.name });
  showBoard(boards, isContests ? null : shown, session.signal);
  showMatch(matches ?? [], isContests ? shown : null, session.signal);
}

/** The URL may still name what the key before could see. Returns whether it had to be left. */
function leaveWhatIsUnseen(place) {
  isKeyNew = false;
  const isUnseen = isOfContests(place) ? !matches.length : place.board && !named(boards, place.board);
  if (!isUnseen || !boards.length) return false;
  redirect(hrefOf({ board: boards[0].name }));
  const unseen = isOfContests(place) ? "contests" : `board “${place.board}”`;
  notify(`This key sees no ${unseen}, so its first board is shown.`);
  return true;
}

/** A tab leads back to where its screen was left. */
function drawTab(id, isCurrent, place) {
  byId(id).ariaCurrent = isCurrent ? "page" : null;
  if (isCurrent) byId(id).dataset.visited = true;
  if (isCurrent || !byId(id).dataset.visited) byId(id).setAttribute("href", hrefOf(place));
}

function notify(text) {
  byId("notice").hidden = !text;
  fill(byId("notice"), text);
}

function start() {
  session.abort();
  const { signal } = (session = new AbortController());

  async function listBoards() {
    ({ boards } = await call("v1/boards", { signal }));
    render();
  }

  function setMatches(listed) {
    matches = listed;
    render();
  }

  const listMatches = async () => setMatches((await call("v1/matches", { signal })).matches);
  repeat(signal, LISTS_EVERY_MS, listBoards);
  // A key that is only for some boards is refused.
  repeat(signal, LISTS_EVERY_MS, listMatches, () => setMatches([]));
}

function askForKey() {
  const problem = key.get() && "That key is unknown, or has been revoked.";
  session.abort();
  boards = matches = null;
  key.forget();
  notify("");
  showScreen("sign-in");
  fill(byId("key-problem"), problem);
  byId("key").focus();
}

document.addEventListener("click", (event) => {
  const link = event.target.closest("a[href^='?']");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  go(link.getAttribute("href"));
  const card = byId(link.dataset.shows);
  if (!card) return;
  if (document.activeElement === document.body) card.focus({ preventScroll: true });
  reveal(card);
});
onSubmit("sign-in", () => {
  key.set(byId("key").value.trim());
  byId("key").value = "";
  isKeyNew = true;
  start();
});
byId("forget-key").addEventListener("click", () => {
  key.forget();
  location.reload();
});
access.addEventListener("refused", askForKey);
places.addEventListener("change", () => {
  notify("");
  render();
});
// A browser gives a server six connections over all tabs, so a tab out of sight lets go of its stream.
document.addEventListener("visibilitychange", () => {
  if (document.hidden) session.abort();
  else if (byId("sign-in").hidden) start();
});

if (!document.hidden) start();
