// Numbers, times and names as people read them.

/** Groups the digits of a score's text, without ever making it a float. */
export const digits = (number) => String(number).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

export const counted = (count, one, many = `${one}s`) => `${digits(count)} ${count === 1 ? one : many}`;

export const sentence = (text) => `${capitalised(text)}.`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const windowTitle = (name) => capitalised(name.replace(":", " "));

/** In the largest unit that gives a whole number. */
export function duration(seconds) {
  const units = Object.entries({ day: 86_400, hour: 3_600, minute: 60, second: 1 });
  const [unit, size] = units.find(([, size]) => seconds % size === 0);
  return counted(seconds / size, unit);
}

/** With no `timeZone`, or one that the browser does not know, it is in the reader's own. It names the one it is in. */
export function moment(time, timeZone) {
  const date = { weekday: "short", day: "numeric", month: "short", year: "numeric" };
  const style = { ...date, hour: "2-digit", minute: "2-digit", timeZoneName: "short" };
  try {
    return new Date(time).toLocaleString("en-GB", { ...style, timeZone });
  } catch {
    return new Date(time).toLocaleString("en-GB", style);
  }
}

export const nameOf = (entry) => entry.profile?.name?.trim() || entry.player_id;

export function initials(name) {
  const starts = name.match(/(?<![\p{L}\p{M}\p{N}])[\p{L}\p{N}]|(?<=\p{Ll})\p{Lu}/gu) ?? [...name];
  return starts.slice(0, 2).join("").toUpperCase();
}

/** The same for an id on every visit. */
export const hueOf = (id) => [...id].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0) * 47) % 360, 0);
