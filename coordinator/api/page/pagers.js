// The controls under a long list.

import { byId, el, fill, onSubmit, reveal } from "./dom.js";
import { digits } from "./format.js";
import { repeat } from "./loops.js";
import { currentPlace, go, hrefWith, rowOf } from "./place.js";

export const ROWS = 15;

/**
 * Turns the pages of standings, and jumps to a rank. It counts rows and keeps no cursor, so that a URL names a page
 * for good. Returns the function that shows it for `count` of `total` rows from row `first`, or with no page hides it.
 */
export function rankPager(id) {
  let lastPage = Infinity;
  const goTo = (row) => go(hrefWith({ from: row > 1 ? row : "" }));
  const show = turner(id, (step) => {
    const row = rowOf(currentPlace());
    goTo(step < 0 && row > lastPage + ROWS ? lastPage : row + step * ROWS);
  });
  const rank = el("input", {
    "aria-label": "Rank to go to",
    placeholder: "Rank",
    inputmode: "numeric",
    pattern: String.raw`\s*[1-9][\d,]{0,14}\s*`,
    title: "A whole number from 1",
    autocomplete: "off",
    required: true,
  });
  const jump = el("form", { class: "row" }, rank, el("button", {}, "Go"));
  onSubmit(id, () => {
    goTo(Number(rank.value.replace(/\D/g, "")));
    jump.reset();
    reveal(byId(id).closest(".card").querySelector("header"));
  });
  byId(id).append(jump);
  return (page) => {
    if (!page) return show(false, false);
    const { first, count, total, hasNext } = page;
    lastPage = Math.max(1, total - ROWS + 1);
    const last = first + count - 1;
    show(first > 1, hasNext, count > 0 && `${digits(first)}–${digits(last)} of ${digits(Math.max(total, last))}`);
  };
}

/** For a list that can only be read forwards. It goes back by the cursors that it has come by. */
export function cursorPager(id) {
  let trail, next, restart;
  const draw = () => show(trail.length > 1, Boolean(next), `Page ${trail.length}`);
  const show = turner(id, (step) => {
    [trail, next] = [step > 0 ? [...trail, next] : trail.slice(0, -1), null];
    draw();
    restart();
  });
  return {
    reset() {
      [trail, next] = [[""], null];
      draw();
    },
    /** `read` shows the page at a cursor, and returns the cursor of the next one. */
    follow(signal, everyMs, read, onRefusal) {
      let stop;
      restart = () => {
        stop?.abort();
        stop = new AbortController();
        const onThisPage = AbortSignal.any([signal, stop.signal]);
        const refresh = async () => {
          next = await read(trail.at(-1), onThisPage);
          draw();
        };
        repeat(onThisPage, everyMs, refresh, onRefusal);
      };
      restart();
    },
  };
}

/** The buttons are marked as disabled and not made so, since a disabled button loses the keyboard's focus. */
function turner(id, turn) {
  const [previous, next] = Object.entries({ Previous: -1, Next: 1 }).map(([name, step]) => {
    const button = el("button", { type: "button", class: `turn ${name.toLowerCase()}`, "aria-label": `${name} page` });
    button.addEventListener("click", () => button.ariaDisabled === "true" || turn(step));
    return button;
  });
  const position = el("span", { class: "note" });
  byId(id).append(previous, next, position);
  return (hasPrevious, hasNext, text) => {
    [previous.ariaDisabled, next.ariaDisabled] = [!hasPrevious, !hasNext];
    byId(id).hidden = !(hasPrevious || hasNext);
    fill(position, text);
  };
}
