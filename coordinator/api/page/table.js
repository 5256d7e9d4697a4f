// The one kind of table that the page has.

import { el } from "./dom.js";
import { digits } from "./format.js";

const LONG_SCORE = 10; // characters, past which a phone has no room for avatars

/** A column is `[title, class, item => cell]`. The one of class `main` names the row, and takes the spare width. */
export function table(caption, columns, items, isChosen = () => false) {
  const cell = (kind, content) =>
    kind === "main" ? el("th", { scope: "row", class: kind }, content) : el("td", { class: kind }, content);
  const row = (item) =>
    el("tr", { "aria-current": isChosen(item) && "true" }, columns.map(([, kind, of]) => cell(kind, of(item))));
  return el(
    "table",
    { class: "standings" },
    el("caption", { class: "unseen" }, caption),
    el("thead", {}, el("tr", {}, columns.map(([title, kind]) => el("th", { scope: "col", class: kind }, title)))),
    el("tbody", {}, items.map(row)),
  );
}

export function medal({ rank }) {
  const metal = ["gold", "silver", "bronze"][rank - 1];
  return el("span", { class: metal && `medal ${metal}` }, digits(rank));
}

export const figure = (number, title) =>
  el("span", { class: String(number).length > LONG_SCORE && "long", title }, digits(number));
