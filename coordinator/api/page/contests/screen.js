// A match's heading, and its cards on the place that the URL names.

import { byId, fill, listItems, offer, onSubmit, option } from "../dom.js";
import { capitalised, counted, digits, moment } from "../format.js";
import { part } from "../loops.js";
import { currentPlace, go, hrefOf, hrefWith } from "../place.js";
import { clearContests, drawContests, followContests } from "./list.js";
import { clearPrizes, followContest } from "./prizes.js";
import { clearStandings, drawStandings, followStandings } from "./standings.js";
import { followTeam, startSearch } from "./team.js";

const STATES = { open: "Open for entries", frozen: "In play" };
const PARTS = [
  part(["match"], { clear: clearContests }),
  part(["match", "state"], { follow: followContests }),
  part(["match", "contest"], { clear: clearPrizes, follow: followContest }),
  part(["match", "contest"], { clear: clearStandings }),
  part(["match", "contest", "from", "state"], { follow: followStandings }),
  part(["match", "contest", "team"], { clear: startSearch }),
  part(["match", "contest", "team", "state"], { follow: followTeam }),
];

/** With no `match`, the cards make no calls. */
export function showMatch(matches, match, session) {
  const place = currentPlace();
  const missing = matches.length ? "No such match" : "There is no match to show";
  fill(byId("match-name"), place.match || "Contests");
  fill(byId("match-facts"), listItems(match ? facts(match) : [missing]));
  offer(byId("match"), place.match, matches.map(({ name }) => option(name)));
  byId("match-cards").hidden = !match;
  byId("match-cards").classList.toggle("finding", Boolean(place.team));
  for (const update of PARTS) update(match ? { ...match, ...place } : null, session);
  drawContests();
  drawStandings();
}

function facts({ state, deadline, contests, teams, entries, settlement }) {
  return [
    STATES[state] ?? capitalised(state),
    state === "open" && deadline && `Closes ${moment(deadline)}`,
    counted(contests, "contest"),
    teams !== null && counted(teams, "team"),
    entries !== null && counted(entries, "entry", "entries"),
    settlement?.revision > 1 && `Revision ${settlement.revision}`,
    settlement && `${digits(settlement.paid)} paid`,
  ];
}

byId("match").addEventListener("change", ({ target }) => go(hrefOf({ match: target.value })));
onSubmit("find-contest", (form) => {
  go(hrefWith({ contest: String(BigInt(byId("contest-id").value)), from: "" }));
  form.reset();
});
