// What the page shows, kept in its URL so that it can be shared, reloaded and gone back to.

const FIELDS = ["board", "window", "segment", "player"];

export function currentPlace() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FIELDS.map((field) => [field, query.get(field) ?? ""]));
}

export function hrefWith(changes) {
  const place = Object.entries({ ...currentPlace(), ...changes });
  return `?${new URLSearchParams(place.filter(([, value]) => value))}`;
}

/** The query that reads a place's view. */
export const viewOf = ({ window, segment }) => ({ window, segment });
