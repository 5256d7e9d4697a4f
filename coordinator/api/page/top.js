// The live top.

import { boardPath, events } from "./api.js";
import { byId, empty, fill } from "./dom.js";
import { repeat } from "./loops.js";
import { currentPlace, viewOf } from "./place.js";
import { standings } from "./standings.js";

const ROWS = 15;
let entries = null;

export function followTop(place, signal) {
  const query = { ...viewOf(place), limit: ROWS, profiles: true };

  async function listen(recovered) {
    try {
      for await (const page of events(boardPath(place.board, "top", "events"), { query, signal })) {
        if (signal.aborted) return;
        recovered();
        entries = page.entries;
        setLive("Live");
        drawTop();
      }
    } finally {
      if (!signal.aborted) setLive("Reconnecting");
    }
  }

  setLive("Connecting");
  repeat(signal, 0, listen, (refusal) => {
    setLive("");
    clearTop(refusal);
  });
}

export function drawTop() {
  if (!entries) return;
  const table = entries.length && standings("The top players", entries, currentPlace().player);
  fill(byId("top-body"), table || empty("Nobody has a score here yet."));
}

export function clearTop(text = "Loading…") {
  entries = null;
  fill(byId("top-body"), empty(text));
}

function setLive(state) {
  fill(byId("live"), state);
  byId("live").classList.toggle("good", state === "Live");
}
