// A card that finds one player or team. Its first answer is read out, and brought onto the screen.

import { byId, empty, fill, reveal } from "./dom.js";

export function resultCard(id) {
  let [sought, isSpoken, isRevealed] = ["", true, true];

  function show(spoken, ...content) {
    fill(byId(`${id}-body`), content);
    if (!isSpoken) fill(byId(`${id}-spoken`), spoken);
    if (!isRevealed) reveal(byId(id));
    isSpoken = isRevealed = true;
  }

  return {
    show,
    tell: (text) => show(text, empty(text)),
    /** Choosing another view of the same player must not move the page. */
    start(next, hint) {
      isRevealed &&= next === sought;
      [sought, isSpoken] = [next, false];
      byId(`${id}-id`).value = next;
      fill(byId(`${id}-body`), empty(next ? "Loading…" : hint));
    },
  };
}
