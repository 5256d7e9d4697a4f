// A table of entries, for the top and for a player's neighbours.

import { el } from "./dom.js";
import { digits, hueOf, initials, nameOf } from "./format.js";
import { hrefWith } from "./place.js";

const LONG_SCORE = 10; // characters, past which a phone has no room for avatars

export function standings(caption, entries, chosenId) {
  const heading = (name) => el("th", { scope: "col", class: name.toLowerCase() }, name);
  return el(
    "table",
    { class: "standings" },
    el("caption", { class: "unseen" }, caption),
    el("thead", {}, el("tr", {}, ["Rank", "Player", "Score"].map(heading))),
    el("tbody", {}, entries.map((entry) => row(entry, entry.player_id === chosenId))),
  );
}

function row(entry, isChosen) {
  const medal = ["gold", "silver", "bronze"][entry.rank - 1];
  const size = entry.score.length > LONG_SCORE ? "score long" : "score";
  const tieBreaker = entry.time ?? (entry.subscore === undefined ? null : digits(entry.subscore));
  return el(
    "tr",
    { "aria-current": isChosen && "true" },
    el("td", { class: "rank" }, el("span", { class: medal && `medal ${medal}` }, digits(entry.rank))),
    el("th", { scope: "row", class: "player" }, link(entry)),
    el("td", { class: size, title: tieBreaker && `Tie-breaker: ${tieBreaker}` }, digits(entry.score)),
  );
}

function link(entry) {
  const [id, name, country] = [entry.player_id, nameOf(entry), entry.profile?.country];
  // An avatar's URL is never loaded: it would tell a third party who reads the page.
  return el(
    "a",
    { href: hrefWith({ player: id }), title: id },
    el("span", { class: "avatar", "aria-hidden": "true", style: { "--hue": hueOf(id) } }, initials(name)),
    el("bdi", { class: "name" }, name),
    country && el("bdi", { class: "country" }, country),
  );
}
