// Calls the coordinator. Paths are relative, so the page also works under a proxy's prefix.

const KEY_ITEM = "shardboard-key";
const EXACT_FIELDS = new Set(["score", "low", "high", "first_score", "contest_id", "team_id", "owner_id"]);
const ANSWER_MS = 15_000;
// The server sends a comment every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;
// The boards are listed every 5 s, so a coordinator that works has answered something within this time.
const PATIENCE_MS = 6_000;
// A wait for the key's rate that is this short is not worth telling of.
const QUIET_WAIT_MS = 2_000;
const QUIET_WAITS = 3;

export class ApiError extends Error {
  constructor({ code, message, missing }) {
    super(message);
    const wait = code === "RESOURCE_EXHAUSTED" && message.match(/a second: retry in ([\d.]+) s$/);
    Object.assign(this, { code, missing, isRateLimit: Boolean(wait), waitMs: wait ? 1_000 * wait[1] : 0 });
  }

  get isDenial() {
    return this.code === "PERMISSION_DENIED";
  }

  /** Whether it is about the service or the key's rate, and not about what was asked. */
  get isPassing() {
    return ["UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "INTERNAL"].includes(this.code);
  }
}

export const key = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (secret) => sessionStorage.setItem(KEY_ITEM, secret),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

/** Fires `change` when it `isSilent`, which is when it has been asked and answers nothing, and when it no longer is. */
export const coordinator = Object.assign(new EventTarget(), { isSilent: false });
let patience = null;

const pathUnder = (root) => (...parts) => [root, ...parts.map(encodeURIComponent)].join("/");
export const [boardPath, matchPath, contestPath] = ["v1/boards", "v1/matches", "v1/contests"].map(pathUnder);

/** A browser resolves these two in a path, even when they are percent-encoded. */
export const fitsInPath = (id) => id !== "." && id !== "..";

export const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));

/** Null if the call finds that there is no such `thing`, such as a player. */
export const orNull = (answer, thing) =>
  answer.catch((error) => (error.missing === thing ? null : Promise.reject(error)));

/** GETs JSON, or POSTs `body`. */
export async function call(path, { query, body, signal }) {
  const response = await send(path, query, body, AbortSignal.any([signal, AbortSignal.timeout(ANSWER_MS)]));
  return parse(await response.text().catch(unreachable));
}

/** The data of each server-sent event. EventSource cannot send a header, and a key must not go in a URL. */
export async function* events(path, { query, signal }) {
  const connection = new AbortController();
  const hangUp = () => connection.abort();
  let silence = setTimeout(hangUp, ANSWER_MS);
  try {
    const response = await send(path, query, undefined, AbortSignal.any([signal, connection.signal]));
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    for (let unread = ""; ; ) {
      const { value, done } = await reader.read().catch(unreachable);
      if (done) unreachable();
      clearTimeout(silence);
      silence = setTimeout(hangUp, SILENCE_MS);
      const blocks = (unread + value).split("\n\n");
      unread = blocks.pop();
      for (const block of blocks) {
        const line = block.split("\n").find((line) => line.startsWith("data: "));
        const data = line && parse(line.slice("data: ".length));
        if (data?.error) throw new ApiError(data.error);
        if (data) yield data;
      }
    }
  } finally {
    clearTimeout(silence);
    hangUp();
  }
}

async function send(...request) {
  for (let waits = 0; ; waits++) {
    try {
      return await sendOnce(...request);
    } catch (error) {
      if (!error.isRateLimit || error.waitMs > QUIET_WAIT_MS || waits === QUIET_WAITS) throw error;
      await pause(error.waitMs + 250 * Math.random());
    }
  }
}

async function sendOnce(path, query, body, signal) {
  const given = new URLSearchParams(Object.entries(query ?? {}).filter(([, value]) => value !== ""));
  const headers = key.get() ? { authorization: `Bearer ${key.get()}` } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  patience ??= setTimeout(setSilent, PATIENCE_MS, true);
  const response = await fetch(`${path}?${given}`, { headers, signal, cache: "no-store", ...post }).catch(unreachable);
  setSilent(false);
  if (response.ok) return response;
  // A proxy's error is not in our format.
  const answer = await response.json().catch(unreachable);
  throw answer?.error?.code ? new ApiError(answer.error) : unreachable();
}

function setSilent(isSilent) {
  clearTimeout(patience);
  patience = null;
  coordinator.isSilent = isSilent;
  coordinator.dispatchEvent(new Event("change"));
}

function unreachable() {
  throw new ApiError({ code: "UNAVAILABLE", message: "the coordinator does not answer" });
}

/** Scores and ids stay the text that they came as: a float would drop the 0 of 1.50, and round the largest. */
function parse(text) {
  const quoted = text.replace(/"((?:[^"\\]|\\.)*)"(?::(-?\d[\d.eE+-]*))?/g, (match, name, number) =>
    number && EXACT_FIELDS.has(name) ? `"${name}":"${withoutExponent(number)}"` : match,
  );
  return JSON.parse(quoted);
}

/** A score very near zero comes as 1.5E-7, and is shown as 0.00000015. */
const withoutExponent = (number) =>
  number.replace(/(\d)\.?(\d*)E-(\d\d?)$/, (_, first, rest, places) => `0.${"0".repeat(places - 1)}${first}${rest}`);
