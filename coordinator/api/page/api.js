// Calls the coordinator. Paths are relative, so the page also works under a proxy's prefix.

const KEY_ITEM = "shardboard-key";
const SCORE_FIELDS = new Set(["score", "low", "high", "first_score"]);
const ANSWER_MS = 15_000;
// The server sends a comment every 15 s, so a longer silence is a dead connection.
const SILENCE_MS = 40_000;

export class ApiError extends Error {
  constructor({ code, message }) {
    super(message);
    this.code = code;
  }

  /** Whether it is about the service, and not about what was asked. */
  get isOutage() {
    return ["UNAVAILABLE", "DEADLINE_EXCEEDED", "RESOURCE_EXHAUSTED", "INTERNAL"].includes(this.code);
  }
}

export const key = {
  get: () => sessionStorage.getItem(KEY_ITEM),
  set: (secret) => sessionStorage.setItem(KEY_ITEM, secret),
  forget: () => sessionStorage.removeItem(KEY_ITEM),
};

export const boardPath = (board, ...rest) => ["v1/boards", ...[board, ...rest].map(encodeURIComponent)].join("/");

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

async function send(path, query, body, signal) {
  const given = new URLSearchParams(Object.entries(query ?? {}).filter(([, value]) => value !== ""));
  const headers = key.get() ? { authorization: `Bearer ${key.get()}` } : {};
  const post = body && {
    method: "POST",
    headers: { ...headers, "content-type": "application/json" },
    body: JSON.stringify(body),
  };
  const response = await fetch(`${path}?${given}`, { headers, signal, cache: "no-store", ...post }).catch(unreachable);
  if (response.ok) return response;
  // A proxy's error is not in our format.
  const answer = await response.json().catch(unreachable);
  throw answer?.error?.code ? new ApiError(answer.error) : unreachable();
}

function unreachable() {
  throw new ApiError({ code: "UNAVAILABLE", message: "the coordinator does not answer" });
}

/** Scores stay the text that they came as: a float would drop the 0 of 1.50, and round the largest. */
function parse(text) {
  const quoted = text.replace(/"((?:[^"\\]|\\.)*)"(?::(-?[\d.]+(?:E-\d+)?))?/g, (match, name, number) =>
    number && SCORE_FIELDS.has(name) ? `"${name}":"${withoutExponent(number)}"` : match,
  );
  return JSON.parse(quoted);
}

/** A score very near zero comes as 1.5E-7, and is shown as 0.00000015. */
const withoutExponent = (number) =>
  number.replace(/(\d)\.?(\d*)E-(\d+)/, (_, first, rest, places) => `0.${"0".repeat(places - 1)}${first}${rest}`);
