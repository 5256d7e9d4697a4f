// Keeps the page fresh, and tells of whatever stops it.

import { ApiError, pause } from "./api.js";
import { byId, fill } from "./dom.js";
import { sentence } from "./format.js";

const LONGEST_RETRY_MS = 10_000;
const troubles = new Map();

/** Fires `refused` when the coordinator wants a key, or another one. */
export const access = new EventTarget();

/**
 * Returns a function that keeps one part of the page on the `scene` that it is given, or stops it if there is none.
 * The part is cleared when one of the scene's `fields` changes. It is then followed anew, as it also is after its
 * `session` has been aborted.
 */
export function part(fields, { clear, follow }) {
  let shown, following, stop;
  return (scene, session) => {
    const wanted = JSON.stringify(scene && fields.map((field) => scene[field]));
    if (wanted === shown && !following.aborted) return;
    stop?.abort();
    stop = new AbortController();
    const hasChanged = wanted !== shown;
    [shown, following] = [wanted, AbortSignal.any([session, stop.signal])];
    if (scene && hasChanged) clear?.(scene);
    if (scene) follow?.(scene, following);
  };
}

/**
 * Runs `work` again and again until `signal` aborts. An outage or a rate limit leaves what is shown as it is, under a
 * banner, and is passed to `onStall`. `onRefusal` gets the message of any other error, and the error.
 */
export async function repeat(signal, everyMs, work, onRefusal, onStall) {
  let retryMs = 0;
  const recovered = () => {
    retryMs = 0;
    setTrouble(work, null);
  };
  signal.addEventListener("abort", recovered);
  while (!signal.aborted) {
    try {
      await work(recovered);
      recovered();
      await pause(everyMs);
    } catch (error) {
      if (signal.aborted) break;
      if (!(error instanceof ApiError)) throw error;
      setTrouble(work, error.isPassing || !onRefusal ? error : null);
      if (error.code === "UNAUTHENTICATED") access.dispatchEvent(new Event("refused"));
      else if (error.isPassing) onStall?.(error);
      else onRefusal?.(sentence(error.message), error);
      if (error.isDenial && onRefusal) break;
      retryMs = Math.min(2 * retryMs || 500, LONGEST_RETRY_MS);
      // Spread out, so that the readers of a restarted coordinator do not all return at once.
      await pause(Math.max(error.waitMs, retryMs * (0.5 + Math.random())));
    }
  }
}

function setTrouble(source, error) {
  if (error) troubles.set(source, error);
  else troubles.delete(source);
  const outage = [...troubles.values()].find((error) => !error.isRateLimit);
  const text = outage
    ? `${sentence(outage.message)} What is shown may be out of date. Trying again…`
    : "This key has reached its rate limit, so the page updates more slowly.";
  byId("trouble").hidden = !troubles.size;
  byId("trouble").classList.toggle("calm", !outage);
  fill(byId("trouble"), troubles.size > 0 && text);
}
