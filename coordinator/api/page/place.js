// What the page shows, kept in its URL so that it can be shared, reloaded and gone back to.

const FIELDS = ["board", "window", "segment", "player", "match", "contest", "team", "from"];

/** Fires `change` when the place has changed. */
export const places = new EventTarget();
addEventListener("popstate", tell);

function tell() {
  for (const link of document.querySelectorAll("a[data-changes]")) {
    link.setAttribute("href", hrefWith(JSON.parse(link.dataset.changes)));
  }
  places.dispatchEvent(new Event("change"));
}

export function currentPlace() {
  const query = new URLSearchParams(location.search);
  return Object.fromEntries(FIELDS.map((field) => [field, query.get(field) ?? ""]));
}

export const hrefOf = (place) => `?${new URLSearchParams(Object.entries(place).filter(([, value]) => value))}`;

export const hrefWith = (changes) => hrefOf({ ...currentPlace(), ...changes });

/** The attributes of a link that makes `changes` to whatever the place is by then, and that `shows` a card. */
export const linkTo = (changes, shows) => ({
  href: hrefWith(changes),
  "data-changes": JSON.stringify(changes),
  "data-shows": shows,
});

export function go(href) {
  if (href !== location.search) history.pushState(null, "", href);
  tell();
}

/** Like `go`, but the Back button does not return to the place that is left. */
export function redirect(href) {
  history.replaceState(null, "", href);
  tell();
}

/** The query that reads a place's view. */
export const viewOf = ({ window, segment }) => ({ window, segment });

/** The row of the standings that a place's page starts at. */
export const rowOf = ({ from }) => (/^[1-9]\d{0,14}$/.test(from) ? Number(from) : 1);
