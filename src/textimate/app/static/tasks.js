// The form for one task. The app describes its fields, and the table supplies the choices.

import { api, get } from "./api.js";
import { card, count, field, fill, form, go, h, handling, heading, options, submit } from "./dom.js";
import { previewTable, upload } from "./files.js";

export function columnChoices(columns) {
  return columns.map(({ name, question }) => ({
    value: name,
    label: question && question !== name ? `${name}: ${question.slice(0, 70)}` : name,
  }));
}

// A coding's table is its file's, with a column for each code.
function tableOf(source) {
  const { columns, guesses } = source.preview;
  if (!source.design) return { name: source.name, columns, guesses };
  const { text, by } = source.design;
  const codes = source.codebook.map(({ name, choices }) => ({ name, levels: choices }));
  return {
    name: `${source.source}, with its codes`,
    columns: [...codes, ...columns],
    guesses: { ...guesses, text, by: by[0] ?? guesses.by, human: codes[0].name },
  };
}

const isLevel = ({ kind }) => kind === "level" || kind === "pole";

function control({ option: name, kind, required, several, choices }, offered, chosen) {
  if (several) {
    const box = ({ value, label }) =>
      h("label", h("input", { type: "checkbox", name, value, checked: chosen.includes(value) }), label);
    return h("div.boxes", offered[kind].map(box));
  }
  const value = chosen[0];
  if (kind === "lines") return h("textarea", { name, required, rows: 6, dir: "auto" }, value);
  if (kind === "number" || kind === "date") return h("input", { name, value, type: kind, min: 0 });
  if (kind === "words") return h("input", { name, value, list: choices.length ? `list-${name}` : null });
  const blank = required ? "Choose…" : kind === "column" ? "None" : "Default";
  const all = isLevel({ kind }) ? chosen : (offered[kind] ?? choices);
  return h("select", { name, required }, options(all, value, blank));
}

function fieldFor(about, offered, chosen) {
  const input = control(about, offered, chosen);
  const node = about.several
    ? h("fieldset.field.wide", h("legend", about.label), input, about.hint && h("small", about.hint))
    : field(about.label, input, about.hint);
  if (about.kind === "lines") node.classList.add("wide");
  if (about.kind === "words") node.append(h("datalist", { id: `list-${about.option}` }, options(about.choices)));
  return node;
}

// A level, such as the control arm, is one of the values of whichever column another field names.
function offerLevels(node, task, columns) {
  const inputs = node.elements;
  for (const { option, kind, choices } of task.fields.filter(isLevel)) {
    const levels = columns.find(({ name }) => name === inputs[choices[0]].value)?.levels ?? [];
    const input = inputs[option];
    input.required = kind === "pole" && levels.length === 2;
    input.disabled = kind === "pole" && levels.length !== 2;
    fill(input, options(levels, input.value, input.required ? "Choose…" : "Default"));
  }
}

export async function taskPage(project, kind, id, name, earlier) {
  const task = project.tasks[name];
  if (!task) throw new Error("There is no such page.");
  const [source, measures, run] = await Promise.all([
    get(`${kind}/${id}`),
    get("measures"),
    earlier && get(`runs/${earlier}`),
  ]);
  if (source.preview.problem) throw new Error(source.preview.problem);
  const table = tableOf(source);
  const offered = { column: columnChoices(table.columns), measure: measures };
  const holder = h("div");
  const valuesOf = (data) => Object.fromEntries(task.fields.map(({ option }) => [option, data.getAll(option)]));

  async function start(data) {
    const started = await api("POST", "runs", { task: name, values: valuesOf(data), [kind.slice(0, -1)]: Number(id) });
    go(`runs/${started.id}`);
  }

  async function addMeasure({ target }) {
    const [values, [file]] = [valuesOf(new FormData(target.form)), target.files];
    if (!file) return;
    await upload(project, file, "measure");
    const known = offered.measure.map(({ value }) => value);
    offered.measure = await get("measures");
    const added = offered.measure.find(({ value }) => !known.includes(value)).value;
    draw({ ...values, measure: [added, ...values.measure] }, true);
  }

  function draw(values, open) {
    const part = (folded) =>
      task.fields
        .filter((about) => about.folded === folded)
        .map((about) => fieldFor(about, offered, values[about.option] ?? []));
    const picker = h("input", { type: "file", accept: project.endings.measure.join(), onchange: handling(addMeasure) });
    const own = "measure" in values && field("Add a measure", picker, "A dictionary file, or a saved .tx file.");
    const more = h("details", { open }, h("summary", "More settings"), h("div.fields", part(true), own));
    const node = form(start, h("div.fields", part(false)), more, submit("Run"));
    node.addEventListener("change", () => offerLevels(node, task, table.columns));
    offerLevels(node, task, table.columns);
    fill(holder, node);
  }

  const guess = ({ kind, several, guess }) => (kind === "measure" && !several ? "sentiment" : table.guesses[guess]);
  draw(
    {
      ...Object.fromEntries(task.fields.map((about) => [about.option, [guess(about)].filter(Boolean)])),
      ...run?.request.values,
    },
    false,
  );
  return [
    h("a.back", { href: `#/${kind}/${id}` }, `← ${table.name}`),
    heading(task.title, task.purpose),
    card(null, holder),
    card(`The first of ${count(source.preview.rows, "row")}`, previewTable(source.preview)),
  ];
}
