// Keeps the page fresh, and tells of whatever stops it.

import { ApiError } from "./api.js";
import { byId, fill } from "./dom.js";
import { sentence } from "./format.js";

const LONGEST_RETRY_MS = 10_000;
const outages = new Map();

/** Fires `refused` when the coordinator wants a key, or another one. */
export const access = new EventTarget();

/**
 * Runs `work` again and again until `signal` aborts. An outage leaves what is shown as it is, under a banner.
 * `onRefusal` gets the message of any other error.
 */
export async function repeat(signal, everyMs, work, onRefusal) {
  let retryMs = 0;
  const recovered = () => {
    retryMs = 0;
    setOutage(work, null);
  };
  signal.addEventListener("abort", recovered);
  while (!signal.aborted) {
    try {
      await work(recovered);
      recovered();
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof ApiError)) throw error;
      retryMs = Math.min(2 * retryMs || 500, LONGEST_RETRY_MS);
      setOutage(work, error.isOutage || !onRefusal ? error.message : null);
      if (error.code === "UNAUTHENTICATED") access.dispatchEvent(new Event("refused"));
      else if (!error.isOutage) onRefusal?.(sentence(error.message));
    }
    // Spread out, so that the readers of a restarted coordinator do not all return at once.
    await pause(retryMs ? retryMs * (0.5 + Math.random()) : everyMs);
  }
}

function pause(ms) {
  return new Promise((resolve) => setTimeout(resolve, ms));
}

function setOutage(source, message) {
  if (message) outages.set(source, message);
  else outages.delete(source);
  const [first] = outages.values();
  byId("trouble").hidden = !first;
  fill(byId("trouble"), first && `${sentence(first)} What is shown may be out of date. Trying again…`);
}
