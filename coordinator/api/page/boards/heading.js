// The board's name, and the facts about the chosen view.

import { key } from "../api.js";
import { byId, fill, listItems } from "../dom.js";
import { counted, moment, windowTitle } from "../format.js";
import { chosenWindow, known, onLearning } from "./known.js";

const TIES = { earliest: "Earliest wins a tie", subscore: "Subscore breaks ties" };

onLearning(["place", "board", "windows", "window", "total"], () => {
  const missing = key.get() ? "No such board for this key" : "No such board";
  fill(byId("board-name"), known.place.board);
  fill(byId("facts"), listItems(known.board ? facts(known) : [missing]));
});

function facts({ board, place, total, window }) {
  const players = place.window || place.segment ? total : board.players;
  const timing = timingOf(chosenWindow(), board.timezone);
  return [
    players !== null && counted(players, "player"),
    board.order === "asc" ? "Lower is better" : "Higher is better",
    board.keep === "best" && "Best score counts",
    TIES[board.ties],
    place.window ? window && windowTitle(window) : board.season && `Season ${board.season}`,
    timing ?? ((board.windows.length || board.rolling_days || board.schedules.length) && board.timezone),
  ];
}

export function timingOf(window, timezone) {
  if (window?.state === "upcoming") return `Starts ${moment(window.starts_at, timezone)}`;
  if (!window?.ends_at) return null;
  return `${window.state === "open" ? "Ends" : "Ended"} ${moment(window.ends_at, timezone)}`;
}
