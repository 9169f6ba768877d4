// Dropping in a file, and the first look at it.

import { api, get } from "./api.js";
import { button, card, cautions, count, field, form, go, h, handling, heading } from "./dom.js";
import { options, refresh, removeButton, submit, table } from "./dom.js";

const READING = [
  ["dates", "Dates", { dmy: "Day first", mdy: "Month first", ymd: "Year first" }],
  ["decimal", "Decimal mark", { ".": "Point: 1.5", ",": "Comma: 1,5" }],
  ["separator", "Separator", { ",": "Comma", ";": "Semicolon", tab: "Tab", "|": "Bar" }],
  ["labels", "Value labels", { all: "Use all", none: "Keep the numbers" }, "For SPSS and Stata."],
  ["sheet", "Sheet", null, "Its name, in a workbook."],
  ["header", "Header", null, "The line with the column names; 0 for none."],
  ["encoding", "Encoding", null, "Such as utf-8 or cp1252."],
];
const WITH_CODES = ["extend", "validate", "regress"];

export function upload(project, file, kind) {
  if (file.size > project.upload_limit) {
    throw new Error(`${file.name} is over the limit of ${project.upload_limit / 1e6} MB. Split it, or gzip it.`);
  }
  return api("POST", "files", file, { name: file.name, kind });
}

export const tile = (href, { title, purpose }) => h("a.tile", { href }, h("strong", title), h("span", purpose));

export const codeTiles = (project, base) => WITH_CODES.map((name) => tile(`${base}/${name}`, project.tasks[name]));

export async function filesPage(project) {
  const files = await get("files");
  const take = handling(async (event) => {
    const chosen = [...(event.dataTransfer ?? event.target).files];
    picker.value = "";
    let added;
    for (const file of chosen) added = await upload(project, file, "table");
    if (added) go(chosen.length > 1 ? "files" : `files/${added.id}`);
  });
  const accept = [...project.endings.table, ".gz"].join();
  const picker = h("input.unseen", { type: "file", accept });
  const zone = h(
    "label.drop",
    { onchange: take, ondrop: take },
    picker,
    h("strong", "Drop a file here, or choose one"),
    h("span.quiet", "One text a row. CSV, Excel, a Qualtrics export, SPSS, Stata, Parquet, JSON or plain text."),
  );
  const example = async () => go(`files/${(await api("POST", "example")).id}`);
  const row = (file) =>
    file.kind === "table"
      ? [
          h("a", { href: `#/files/${file.id}` }, file.name),
          file.preview.rows == null ? "Cannot be read" : count(file.preview.rows, "row"),
          removal(file),
        ]
      : [file.name, "A measure", removal(file)];
  return [
    heading(
      "Files",
      "They are copied into the project's folder, and go nowhere else.",
      button("Use an example", example),
    ),
    zone,
    files.length > 0 && card("In this project", table("Files", ["File", "Holds", ""], files.map(row))),
  ];
}

const removal = (file) =>
  removeButton(`Remove ${file.name} from the project? Its reports and codes stay.`, async () => {
    await api("DELETE", `files/${file.id}`);
    go("files");
  });

export function previewTable({ columns, head }) {
  const name = (column) => [column.name, column.question && h("small", { title: column.question }, column.question)];
  const grid = table("The first rows", columns.map(name), head);
  grid.classList.add("preview");
  return grid;
}

function readingForm(file) {
  const control = (name, choices) => {
    if (!choices) return h("input", { name, value: file.reading[name] });
    const all = Object.entries(choices).map(([value, label]) => ({ value, label }));
    return h("select", { name }, options(all, file.reading[name], "Work it out"));
  };
  const save = async (values) => {
    await api("PUT", `files/${file.id}/reading`, Object.fromEntries(values));
    refresh();
  };
  const fields = READING.map(([name, label, choices, hint]) => field(label, control(name, choices), hint));
  const open = Boolean(file.preview.problem);
  return h(
    "details",
    { open },
    h("summary", "How the file is read"),
    form(save, h("div.fields", fields), submit("Read again")),
  );
}

export async function filePage(project, id) {
  const file = await get(`files/${id}`);
  const { problem, rows, columns, notices } = file.preview;
  if (problem) {
    const reason = h("p.caution.grave", { role: "alert" }, problem);
    return [heading(file.name, null, removal(file)), card("This file cannot be read", reason, readingForm(file))];
  }
  const base = `#/files/${id}`;
  const studies = Object.entries(project.tasks).filter(([name]) => !WITH_CODES.includes(name));
  const coding = { title: "Code texts", purpose: "Write a codebook, and have people code a random sample." };
  return [
    heading(file.name, `${count(rows, "row")}, ${count(columns.length, "column")}`, removal(file)),
    card("The first rows", cautions(notices), previewTable(file.preview), readingForm(file)),
    h("h2", "What would you like to do?"),
    h(
      "div.tiles",
      studies.map(([name, task]) => tile(`${base}/${name}`, task)),
      tile(`${base}/code`, coding),
    ),
    h("h2", "If some rows already have human codes"),
    h("div.tiles", codeTiles(project, base)),
  ];
}
