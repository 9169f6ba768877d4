// A coder's page. It moves on only once the app has confirmed that an answer is on the disk.

import { api } from "./api.js";
import { empty, field, fill, h, showProblem } from "./dom.js";

const KEYS = "1234567890abcdefghijklmnopqrtvwxyz"; // S skips and U undoes.
const main = document.querySelector("main");
const note = h("input", { maxlength: 2000, onkeydown: ({ key }) => ["Enter", "Escape"].includes(key) && main.focus() });
let actions = {};
let waiting = false;

// A key pressed before the next text is on the screen cannot be meant for it, so it does nothing.
async function send(...request) {
  if (waiting) return;
  waiting = true;
  try {
    show(await api(...request));
    showProblem();
  } catch (error) {
    showProblem(error.message);
  }
  waiting = false;
}

function keyed(key, label, action, attributes) {
  if (key) actions[key] = action;
  const shortcut = key?.toUpperCase();
  const hint = key && h("kbd", { "aria-hidden": "true" }, shortcut);
  return h("button", { type: "button", onclick: action, "aria-keyshortcuts": shortcut, ...attributes }, hint, label);
}

// With the labels 0 and 1, the key 1 must never give the first of them.
function keysFor(choices) {
  const own = choices.map((choice) => choice.toLowerCase());
  if (own.every((key) => key.length === 1 && KEYS.includes(key))) return own;
  return own.some((key) => /^[-+]?\d/.test(key)) ? KEYS.slice(10) : KEYS;
}

function question({ name, labels, definition, choices, scale }, text_id) {
  const give = (answer) => send("POST", "desk/answer", { text_id, code: name, answer, note: note.value });
  const keys = labels === "yes,no" ? "yn" : keysFor(choices);
  const typed = () => {
    const number = h("input", {
      type: "number",
      min: scale[0],
      max: scale[1],
      step: "any",
      required: true,
      autofocus: true,
    });
    const onsubmit = (event) => (event.preventDefault(), give(number.value));
    return h(
      "form.actions.toolbar",
      { onsubmit },
      field(`From ${scale[0]} to ${scale[1]}`, number),
      h("button.primary", "Enter"),
    );
  };
  const offered = choices.map((choice, place) =>
    keyed(keys[place], choice, () => give(choice), { class: "choice" }),
  );
  return h(
    "section.card",
    h("h1", name),
    definition && h("p.definition", definition),
    h(
      "div.actions",
      offered.length ? offered : typed(),
      keyed("s", "Can't code this", () => give(null)),
    ),
  );
}

const said = ({ code, answer }) => `${code}: ${answer ?? "skipped"}`;

function show({ coder, codebook, done, texts, next, last, note: restored }) {
  actions = {};
  note.value = restored ?? "";
  const code = next && codebook.find(({ name }) => !next.answers.some((given) => given.code === name));
  fill(document.getElementById("coder"), `Coding as ${coder}`);
  fill(
    main,
    h("p.meter", h("progress", { value: done, max: texts, "aria-hidden": "true" }), `${done} of ${texts} coded`),
    next
      ? [
          h(
            "section.card",
            { "aria-label": "The text" },
            h("blockquote", { dir: "auto", tabindex: 0 }, next.text),
            next.answers.map((given) => h("span.badge", said(given))),
          ),
          question(code, next.text_id),
          field("Note", note, "Optional. It is saved with your next answer."),
        ]
      : empty("All done. Thank you!", "Your codes are saved, and you can close this page."),
    last &&
      h(
        "div.actions",
        keyed("u", "Undo", () => send("POST", "desk/undo", last)),
        h("span.quiet", { role: "status" }, `Saved ${said(last)}`),
      ),
  );
  (main.querySelector("[autofocus]") ?? main.querySelector("blockquote") ?? main).focus();
}

addEventListener("keydown", (event) => {
  const action = actions[event.key.toLowerCase()];
  if (!action || event.repeat || event.ctrlKey || event.metaKey || event.altKey || event.target === note) return;
  event.preventDefault();
  action();
});
send("GET", "desk");
