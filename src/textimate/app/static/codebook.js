// Writing a codebook, and drawing texts for coders.

import { api, get } from "./api.js";
import { button, card, count, field, form, go, h, heading, options, submit } from "./dom.js";
import { columnChoices } from "./tasks.js";

const KINDS = [
  { value: "yes,no", label: "Yes or no" },
  { value: "labels", label: "One of several labels" },
  { value: "scale", label: "A scale" },
];

function codeFields() {
  const kind = h("select", { name: "kind", onchange: adapt }, options(KINDS));
  const labels = h("input", { name: "labels", required: true });
  const labelsField = field("Labels or scale", labels, "Labels with commas: calm, angry. A scale: 1..5");
  function adapt() {
    labelsField.hidden = kind.value === "yes,no";
    labels.value = { labels: "", scale: "1..5" }[kind.value] ?? kind.value;
  }
  adapt();
  const definition = field(
    "Definition",
    h("textarea", { name: "definition", rows: 2 }),
    "Coders see this beside each text. Say what counts, and what does not.",
  );
  definition.classList.add("wide");
  const node = h(
    "fieldset.code",
    h("legend.unseen", "A code"),
    h(
      "div.fields",
      field("Name", h("input", { name: "name", required: true, placeholder: "complaint" })),
      field("Answer", kind),
      labelsField,
      definition,
    ),
    button("Remove this code", () => node.remove(), { class: "danger" }),
  );
  return node;
}

export const waveFields = (n, coders) => [
  field("Texts to draw", h("input", { name: "n", type: "number", min: 1, value: n, required: true })),
  field(
    "Coders",
    h("input", { name: "coders", value: coders, required: true }),
    "Names, with commas. Agreement needs two or more.",
  ),
  field(
    "Shared, in percent",
    h("input", { name: "overlap", type: "number", min: 0, max: 100, value: 30, required: true }),
    "All coders get these. The rest are dealt out.",
  ),
];

export const waveOf = (data) => ({
  n: Number(data.get("n")),
  coders: data
    .get("coders")
    .split(",")
    .map((name) => name.trim())
    .filter(Boolean),
  overlap: data.get("overlap") / 100,
});

export async function codebookPage(project, id) {
  const { name, preview } = await get(`files/${id}`);
  if (preview.problem) throw new Error(preview.problem);
  const columns = columnChoices(preview.columns);
  const codes = h("div", codeFields());
  const add = () => codes.appendChild(codeFields()).querySelector("input").focus();

  async function draw(data) {
    const [labels, definitions] = [data.getAll("labels"), data.getAll("definition")];
    const codebook = data
      .getAll("name")
      .map((name, i) => ({ name: name.trim(), labels: labels[i], definition: definitions[i] }));
    const by = data.getAll("by").filter(Boolean);
    const coding = await api("POST", "codings", {
      file: Number(id),
      text: data.get("text"),
      by,
      codebook,
      wave: waveOf(data),
    });
    go(`codings/${coding.id}`);
  }

  const texts = h("select", { name: "text", required: true }, options(columns, preview.guesses.text, "Choose…"));
  const strata = h("select", { name: "by" }, options(columns, preview.guesses.arm, "None"));
  return [
    h("a.back", { href: `#/files/${id}` }, `← ${name}`),
    heading(
      "Code texts",
      `People code a random sample of the ${count(preview.rows, "row")}. They see the texts and nothing else.`,
    ),
    form(
      draw,
      card("1. The codebook", codes, button("Add a code", add)),
      card(
        "2. The sample",
        h(
          "div.fields",
          field("Texts", texts),
          field("Draw equally from", strata, "The groups that you will compare."),
          waveFields(Math.min(200, Math.ceil(preview.rows / 2)), ""),
        ),
        submit("Draw the sample"),
      ),
    ),
  ];
}
