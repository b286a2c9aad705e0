// Building the page. Text only ever becomes a text node, so no sample id can turn into markup.

export const byId = (id) => document.getElementById(id);

/** An element from "tag.class.class", optional attributes, and children; null and false are left out. */
export function element(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) {
    for (const [name, value] of Object.entries(children.shift())) made.setAttribute(name, value);
  }
  made.append(...present(children));
  return made;
}

const present = (children) => children.flat(Infinity).filter((child) => child != null && child !== false);

/** Give an element these children, changing only what differs, so that focus and clicks survive a refresh. */
export function show(parent, ...children) {
  const wanted = document.createDocumentFragment();
  wanted.append(...present(children));
  patch(parent, wanted);
}

function patch(parent, wanted) {
  const children = [...wanted.childNodes];
  while (parent.childNodes.length > children.length) parent.lastChild.remove();
  children.forEach((child, index) => {
    const old = parent.childNodes[index];
    if (!old) parent.append(child);
    else if (old.isEqualNode(child)) return;
    else if (old.nodeName !== child.nodeName || child.nodeType === Node.TEXT_NODE) old.replaceWith(child);
    else {
      for (const name of old.getAttributeNames()) if (!child.hasAttribute(name)) old.removeAttribute(name);
      for (const { name, value } of child.attributes) old.setAttribute(name, value);
      patch(old, child);
    }
  });
}

/** Call back with the data attributes of a clicked descendant that has `data-KEY`. */
export function onChoice(parent, key, callback) {
  const choose = (event) => {
    const chosen = event.target.closest(`[data-${key}]`);
    if (chosen) callback(chosen.dataset);
  };
  parent.addEventListener("click", choose);
  parent.addEventListener("keydown", (event) => {
    if (event.key === "Enter" && event.target.tagName !== "BUTTON") choose(event);
  });
}

/** A quality or a health, as a shape and a word. */
export const mark = (state) => element(`span.mark.${state}`, state.replaceAll("_", " "));

/** A sentence behind the shape of a quality or a health. */
export const finding = (state, ...text) => element(`li.finding.${state}`, element("span", text));
