// The pills that say whether standings are live.

import { coordinator } from "./api.js";
import { byId, fill } from "./dom.js";

const TONES = { Live: "good", Closed: "still", Final: "still", Upcoming: "still" };

export const stalled = (error) => (error.isRateLimit ? "Paused" : "Reconnecting");

/** Returns the function that sets its state. A frozen coordinator leaves a stream open, so that alone is not "Live". */
export function pill(id) {
  let state = "";

  function draw() {
    const shown = state === "Live" && coordinator.isSilent ? "No answer" : state;
    fill(byId(id), shown);
    byId(id).className = `pill ${TONES[shown] ?? ""}`;
  }

  coordinator.addEventListener("change", draw);
  return (next) => {
    state = next;
    draw();
  };
}
