// The board's heading, and the lists of boards, windows and segments.

import { boardPath, call } from "./api.js";
import { byId, el, fill } from "./dom.js";
import { capitalised, counted } from "./format.js";
import { repeat } from "./loops.js";
import { currentPlace } from "./place.js";

const EVERY_MS = 15_000;
const CURRENT = { daily: "Today", weekly: "This week", monthly: "This month", season: "This season" };
const TIES = { earliest: "Earliest wins a tie", subscore: "Subscore breaks ties" };

const NOTHING = { windows: [], segments: [] };
let listed = NOTHING;

const option = (value, text = value) => el("option", { value }, text);

export function drawPickers(boards, board) {
  const { board: name } = currentPlace();
  fill(byId("board-name"), name);
  fill(byId("facts"), (board ? facts(board) : ["No such board"]).map((fact) => fact && el("li", {}, fact)));
  offer("board", name, boards.map((board) => option(board.name)));
  drawViews(board);
}

export function followPickers(place, signal, redraw) {
  async function refresh() {
    const [{ windows }, { segments }] = await Promise.all([
      call(boardPath(place.board, "windows"), { signal }),
      call(boardPath(place.board, "segments"), { query: { window: place.window }, signal }),
    ]);
    listed = { board: place.board, windows, segments };
    redraw();
  }

  repeat(signal, EVERY_MS, refresh, () => {}); // the cards tell of a refusal
}

function facts(board) {
  return [
    counted(board.players, "player"),
    board.order === "asc" ? "Lower is better" : "Higher is better",
    board.keep === "best" && "Best score counts",
    TIES[board.ties],
    board.season && `Season ${board.season}`,
    (board.windows.length || board.rolling_days || board.schedules.length) && board.timezone,
  ];
}

function drawViews(board) {
  const place = currentPlace();
  const { windows, segments } = listed.board === place.board ? listed : NOTHING;
  const kinds = [...(board?.windows ?? []), ...(board?.season ? ["season"] : [])];
  offer("window", place.window, [
    option("", "All-time"),
    ...kinds.map((kind) => option(kind, CURRENT[kind])),
    ...(board?.schedules ?? []).map(({ name }) => option(name, `Latest ${name}`)),
    board?.rolling_days && option("rolling", `Last ${counted(board.rolling_days, "day")}`),
    ...grouped(windows, ":", capitalised, (name) => name.slice(name.indexOf(":") + 1)),
  ]);
  offer("segment", place.segment, [option("", "Everyone"), ...grouped(segments, "=", String, String)]);
}

/** A group for each start of a name, such as `daily` or `region`. */
function grouped(items, separator, groupLabel, optionLabel) {
  const names = items.map((item) => item.name).filter((name) => name.includes(separator));
  const groups = Map.groupBy(names, (name) => name.split(separator)[0]);
  return [...groups].map(([start, members]) =>
    el("optgroup", { label: groupLabel(start) }, members.map((name) => option(name, optionLabel(name)))),
  );
}

/** A choice from the URL is offered even if it is not listed. */
function offer(id, chosen, options) {
  const select = byId(id);
  const wanted = el("select", {}, options);
  if (![...wanted.options].some((option) => option.value === chosen)) wanted.append(option(chosen));
  fill(select, [...wanted.children]);
  select.value = chosen;
  select.disabled = id !== "board" && select.length < 2 && select !== document.activeElement;
}
