// Numbers and names as people read them.

/** Groups the digits of a score's text, without ever making it a float. */
export const digits = (number) => String(number).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ","));

export const counted = (count, noun) => `${digits(count)} ${noun}${count === 1 ? "" : "s"}`;

export const sentence = (text) => `${capitalised(text)}.`;

export const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export const nameOf = (entry) => entry.profile?.name?.trim() || entry.player_id;

export function initials(name) {
  const starts = name.match(/(?<![\p{L}\p{M}\p{N}])[\p{L}\p{N}]|(?<=\p{Ll})\p{Lu}/gu) ?? [...name];
  return starts.slice(0, 2).join("").toUpperCase();
}

/** The same for an id on every visit. */
export const hueOf = (id) => [...id].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0) * 47) % 360, 0);
