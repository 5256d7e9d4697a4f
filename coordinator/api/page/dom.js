// Builds elements. Strings only ever become text, so no name or id can be read as markup.

export const byId = (id) => document.getElementById(id);

/** `style` goes through the CSSOM, since the content security policy refuses the attribute. */
export function el(tag, { style = {}, ...attributes }, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (value != null && value !== false) element.setAttribute(name, value);
  }
  for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  element.append(...present(children));
  return element;
}

/** Changes only what differs, so that a refresh keeps the focus, a selection and a screen reader's place. */
export function fill(parent, ...children) {
  const wanted = el("div", {}, ...children);
  if (!parent.contains(document.activeElement)) return patch(parent, wanted);
  const href = document.activeElement.getAttribute("href");
  patch(parent, wanted);
  [...parent.querySelectorAll("a")].find((link) => link.getAttribute("href") === href)?.focus({ preventScroll: true });
}

export const empty = (text) => el("p", { class: "empty" }, text);

export const tag = (text, tone = "") => el("span", { class: `tag ${tone}` }, text);

/** One for each of `contents` that is truthy. */
export const listItems = (contents) => contents.filter(Boolean).map((content) => el("li", {}, content));

export const option = (value, text = value) => el("option", { value }, text);

/** A choice from the URL is offered even if it is not listed. */
export function offer(select, chosen, options) {
  const wanted = el("select", {}, options);
  if (![...wanted.options].some((option) => option.value === chosen)) wanted.append(option(chosen));
  fill(select, [...wanted.children]);
  select.value = chosen;
}

export const reveal = (element) => element.scrollIntoView({ block: "nearest" });

export function onSubmit(id, handle) {
  byId(id).addEventListener("submit", (event) => {
    event.preventDefault();
    handle(event.target);
  });
}

const present = (children) => children.flat(Infinity).filter((child) => child || child === 0);

function patch(shown, wanted) {
  const [olds, news] = [[...shown.childNodes], [...wanted.childNodes]];
  news.forEach((node, at) => {
    const old = olds[at];
    if (!old) shown.append(node);
    else if (old.cloneNode().isEqualNode(node.cloneNode())) patch(old, node);
    else old.replaceWith(node);
  });
  for (const old of olds.slice(news.length)) old.remove();
}
