// A table of players, for the top, a player's neighbours and a league's group.

import { el } from "../dom.js";
import { digits, hueOf, initials, nameOf } from "../format.js";
import { linkTo } from "../place.js";
import { figure, medal, table } from "../table.js";

export function standings(caption, entries, chosenId, badgeOf = () => null) {
  const columns = [
    ["Rank", "rank", medal],
    ["Player", "main", (entry) => link(entry, badgeOf(entry))],
    ["Score", "score", score],
  ];
  return table(caption, columns, entries, (entry) => entry.player_id === chosenId);
}

export const playerLink = (id, ...children) =>
  el("a", { ...linkTo({ player: id }, "player"), title: id }, children);

function score(entry) {
  const tieBreaker = entry.time ?? (entry.subscore === undefined ? null : digits(entry.subscore));
  return figure(entry.score, tieBreaker && `Tie-breaker: ${tieBreaker}`);
}

function link(entry, badge) {
  const [id, name, country] = [entry.player_id, nameOf(entry), entry.profile?.country];
  // An avatar's URL is never loaded: it would tell a third party who reads the page.
  return playerLink(
    id,
    el("span", { class: "avatar", "aria-hidden": "true", style: { "--hue": hueOf(id) } }, initials(name)),
    el("bdi", { class: "name" }, name),
    country && el("bdi", { class: "country" }, country),
    badge,
  );
}
