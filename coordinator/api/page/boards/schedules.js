// Each schedule's rule with its latest and next windows, and any season that is planned.

import { byId, el, fill, listItems, tag } from "../dom.js";
import { counted, duration, moment, windowTitle } from "../format.js";
import { linkTo } from "../place.js";
import { timingOf } from "./heading.js";
import { kindOf, known, onLearning } from "./known.js";

onLearning(["place", "board", "windows"], () => {
  const ofKind = (kind) => known.windows?.filter(({ name }) => kindOf(name) === kind) ?? [];
  const planned = ofKind("season").findLast(isUpcoming);
  const schedules = known.board?.schedules ?? [];
  const items = [
    ...schedules.map((schedule) => item(schedule.name, ruleOf(schedule), ofKind(schedule.name))),
    known.board && planned && item(windowTitle(planned.name), [], [planned]),
  ].filter(Boolean);
  byId("schedules").hidden = !items.length;
  fill(byId("schedules-note"), known.board?.timezone);
  fill(byId("schedules-body"), el("ul", { class: "items" }, items));
});

const isUpcoming = ({ state }) => state === "upcoming";

const ruleOf = ({ cron, duration_s, max_attempts }) => [
  cron ? el("code", { title: "A cron expression" }, cron) : "Once",
  duration_s && `Lasts ${duration(duration_s)}`,
  max_attempts && `${counted(max_attempts, "attempt")} each`,
];

/** `windows` are newest first. */
function item(name, rule, windows) {
  const [latest, next] = [windows.find((window) => !isUpcoming(window)), windows.findLast(isUpcoming)];
  const state = latest?.state === "open" ? tag("Open", "good") : next ? tag("Upcoming") : latest && tag("Over");
  return el(
    "li",
    {},
    el("h3", {}, el("bdi", { class: "name" }, name), state),
    el("ul", { class: "facts" }, listItems(rule)),
    latest && link(latest, timingOf(latest, known.board.timezone), counted(latest.players, "player")),
    next && link(next, `${latest ? "Next starts" : "Starts"} ${moment(next.starts_at, known.board.timezone)}`),
  );
}

function link(window, timing, note) {
  return el(
    "a",
    { class: "line", ...linkTo({ window: window.name, from: "" }, "top") },
    el("span", {}, timing),
    el("span", { class: "note" }, note),
  );
}
