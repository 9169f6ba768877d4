// The parts that pages are built from. Strings only ever become text nodes, never markup.

const SVG_TAGS = new Set(["svg", "circle", "path", "text", "tspan"]);
let lastId = 0;

// h("a.button", { href }, "Open"). Children may be nested lists; null and false are left out.
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split(".");
  const node = SVG_TAGS.has(tag)
    ? document.createElementNS("http://www.w3.org/2000/svg", tag)
    : document.createElement(tag);
  if (classes.length) node.classList.add(...classes);
  const attributes = children[0]?.constructor === Object ? children.shift() : {};
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else if (value != null && value !== false) node.setAttribute(name, value === true ? "" : value);
  }
  return fill(node, children);
}

export function fill(node, ...children) {
  node.replaceChildren(...children.flat(Infinity).filter((child) => child != null && child !== false));
  return node;
}

export function showProblem(message) {
  const dismiss = h("button", { type: "button", onclick: () => showProblem() }, "Dismiss");
  fill(document.getElementById("problem"), message && [h("p", message), dismiss]);
}

// An event's handler that runs once at a time, shows that it is busy, and puts any error on the page.
export const handling = (work) => async (event) => {
  event.preventDefault();
  const node = event.currentTarget;
  if (node.ariaBusy) return;
  node.ariaBusy = "true";
  showProblem();
  try {
    await work(event);
  } catch (error) {
    showProblem(error.message);
  } finally {
    node.ariaBusy = null;
  }
};

export const button = (label, work, attributes = {}) =>
  h("button", { type: "button", onclick: handling(work), ...attributes }, label);

export const form = (work, ...children) =>
  h("form", { onsubmit: handling((event) => work(new FormData(event.target))) }, children);

export const submit = (label) => h("div.actions", h("button.primary", label));

export function field(label, control, hint) {
  control.id = `field-${++lastId}`;
  if (hint) control.setAttribute("aria-describedby", `${control.id}-hint`);
  const small = hint ? h("small", { id: `${control.id}-hint` }, hint) : null;
  return h("div.field", h("label", { for: control.id }, label), control, small);
}

// Choices are strings, or { value, label }.
export function options(choices, chosen, blank) {
  const all = choices.map((choice) => (typeof choice === "string" ? { value: choice, label: choice } : choice));
  return [...(blank ? [{ value: "", label: blank }] : []), ...all].map(({ value, label }) =>
    h("option", { value, selected: value === chosen }, label),
  );
}

export function table(label, head, rows) {
  const cells = (row) =>
    h(
      "tr",
      row.map((cell) => h("td", { dir: "auto" }, cell)),
    );
  const grid = h(
    "table",
    h(
      "thead",
      h(
        "tr",
        head.map((name) => h("th", name)),
      ),
    ),
    h("tbody", rows.map(cells)),
  );
  return h("div.table", { role: "region", "aria-label": label, tabindex: 0 }, grid);
}

export const heading = (title, about, ...actions) =>
  h("div.heading", h("div", h("h1", title), about && h("p.quiet", about)), h("div.actions", actions));

export const card = (title, ...children) => h("section.card", title && h("h2", title), children);

export const empty = (title, words, action) => h("section.card.empty", h("h2", title), h("p.quiet", words), action);

export const cautions = (messages = []) => messages.map((message) => h("p.caution", message));

export const count = (n, noun) => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;

export const capital = (word) => word[0].toUpperCase() + word.slice(1);

export const go = (path) => (location.hash === `#/${path}` ? refresh() : (location.hash = `#/${path}`));

export const refresh = () => dispatchEvent(new Event("hashchange"));

export const copyButton = (label, text, attributes) =>
  button(
    label,
    async ({ target }) => {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
      setTimeout(() => (target.textContent = label), 1500);
    },
    attributes,
  );

export const removeButton = (question, work) =>
  button("Remove", () => confirm(question) && work(), { class: "danger" });

// Call `work` again and again, for as long as `node` is on the page.
export function whileShown(node, milliseconds, work) {
  const again = async () => {
    if (!node.isConnected) return;
    await work().catch((error) => showProblem(error.message));
    setTimeout(again, milliseconds);
  };
  setTimeout(again, milliseconds);
  return node;
}
