// What has been learned about the chosen board and view, for the parts that did not ask for it themselves.

export const known = {
  place: null,
  boards: [],
  board: null,
  windows: null,
  segments: [],
  /** The full name of the chosen window. */
  window: null,
  /** How many players the chosen view has. */
  total: null,
};
const listeners = [];

export function learn(news) {
  const changed = Object.keys(news).filter((field) => JSON.stringify(news[field]) !== JSON.stringify(known[field]));
  Object.assign(known, news);
  for (const { fields, draw } of listeners) if (fields.some((field) => changed.includes(field))) draw();
}

export const onLearning = (fields, draw) => listeners.push({ fields, draw });

/** A window is not listed if it has had no event and is not current, or if it began a moment ago. */
export const chosenWindow = () => known.windows?.find(({ name }) => name === (known.window ?? known.place?.window));

export const kindOf = (window) => window.split(":")[0];
