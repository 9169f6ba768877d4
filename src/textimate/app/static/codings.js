// A coding as its owner sees it: the coders' progress, their agreement, and what comes next.

import { api, download, get } from "./api.js";
import { waveFields, waveOf } from "./codebook.js";
import { button, card, cautions, copyButton, count, empty, fill, form, go, h, handling, heading } from "./dom.js";
import { options, refresh, removeButton, submit, table, whileShown } from "./dom.js";
import { codeTiles } from "./files.js";

const titleOf = (coding) => coding.design.codebook.map(({ name }) => name).join(", ");
const total = (coders, key) => coders.reduce((sum, coder) => sum + coder[key], 0);
const meter = (done, texts) =>
  h("span.meter", h("progress", { value: done, max: texts, "aria-hidden": "true" }), `${done} of ${texts}`);

export async function codingsPage() {
  const codings = await get("codings");
  const title = heading("Coding", "Human codes show how good a measure is, and correct the estimates made with it.");
  const action = h("a.button.primary", { href: "#/files" }, "Choose a file");
  if (!codings.length) {
    return [
      title,
      empty(
        "Nothing is being coded yet",
        "Open a file and choose “Code texts” to write a codebook and draw a sample.",
        action,
      ),
    ];
  }
  const row = (coding) => [
    h("a", { href: `#/codings/${coding.id}` }, titleOf(coding)),
    coding.source,
    coding.coders.map(({ name }) => name).join(", "),
    meter(total(coding.coders, "done"), total(coding.coders, "texts")),
  ];
  return [title, card(null, table("Codings", ["Codes", "File", "Coders", "Progress"], codings.map(row)))];
}

function codersCard(project, coding) {
  const meters = new Map(coding.coders.map((coder) => [coder.id, h("span")]));
  const mark = ({ id, done, texts }) => meters.has(id) && fill(meters.get(id), meter(done, texts));
  const row = (coder) => {
    const path = `/code?token=${coder.token}`;
    const renew = async () => {
      if (!confirm(`${coder.name}'s link will stop working, and you get a new one. The codes stay.`)) return;
      await api("POST", `codings/${coding.id}/coders/${coder.id}/link`);
      refresh();
    };
    const actions = h(
      "div.actions",
      h("a.button.primary", { href: path, target: "_blank" }, `Code as ${coder.name}`),
      copyButton("Copy link", `http://${project.shared_at ?? location.host}${path}`),
      button("Replace link", renew),
    );
    return h("div.coder", h("strong", coder.name), mark(coder), actions);
  };
  const drawMore = async (data) => (await api("POST", `codings/${coding.id}/waves`, waveOf(data)), refresh());
  const names = coding.coders.map(({ name }) => name).join(", ");
  const reach = project.shared_at
    ? `Links work on your network, at ${project.shared_at}, while the app runs. They allow coding and nothing else.`
    : "Links work on this computer only. For coders on your network, start the app with --share.";
  const node = card(
    "1. Code",
    coding.coders.map(row),
    h("p.quiet", reach),
    h(
      "details",
      h("summary", "The codebook"),
      table(
        "The codebook",
        ["Code", "Answers", "Definition"],
        coding.codebook.map(({ name, labels, definition }) => [name, labels, definition]),
      ),
    ),
    h(
      "details",
      h("summary", "How the texts were drawn"),
      coding.preview.draws.map((draw) => h("p.quiet", draw)),
    ),
    h(
      "details",
      h("summary", "Draw more texts"),
      form(drawMore, h("div.fields", waveFields(100, names)), submit("Draw")),
    ),
  );
  return whileShown(node, 2000, async () => (await get(`codings/${coding.id}`)).coders.forEach(mark));
}

function dispute(coding, { text_id, code, text, tied, given, settled }) {
  const { choices } = coding.codebook.find(({ name }) => name === code);
  const badge = h("span", { role: "status" });
  const mark = (answer) =>
    fill(badge, answer ? h("span.badge.done", "Settled") : tied && h("span.badge.failed", "Tied"));
  const ruling = choices.length
    ? h("select", options(choices, settled, "Not settled"))
    : h("input", { type: "number", step: "any", value: settled });
  // Arrow keys change a list's value at each step, so the last value must be the one that is saved.
  const save = async () => {
    const answer = ruling.value;
    mark(null);
    await api("POST", `codings/${coding.id}/settle`, { text_id, code, answer: answer || null });
    return ruling.value === answer ? mark(answer) : save();
  };
  ruling.addEventListener("change", handling(save));
  ruling.ariaLabel = `Settle ${code}: ${text.slice(0, 60)}`;
  const answers = Object.entries(given).map(([coder, answer]) => h("div", `${coder}: ${answer ?? "skipped"}`));
  return [h("div.long", text), code, answers, ruling, mark(settled)];
}

function agreement(coding, found) {
  const counts = ({ code, coded, coded_twice, alpha }) => [code, coded, coded_twice, alpha?.toFixed(2) ?? "–"];
  const disputes = found.disputes.map((one) => dispute(coding, one));
  return [
    table("Agreement", ["Code", "Texts coded", "By two or more", "Alpha"], found.codes.map(counts)),
    cautions(found.cautions),
    found.findings.map(({ title, finding, cautions: more }) => [
      h("p", h("strong", `${title}. `), finding),
      cautions(more),
    ]),
    disputes.length > 0 && [
      h("h3", count(disputes.length, "disagreement")),
      h(
        "p.quiet",
        "Your ruling overrules the coders. Without one, a text gets the majority's label or the mean rating, and a tie is drawn by lot. Alpha always uses the coders' own answers.",
      ),
      table("Disagreements", ["Text", "Code", "Answers", "Ruling", ""], disputes),
    ],
    found.remarks.length > 0 &&
      h("details", h("summary", "Coders' notes"), table("Coders' notes", ["Text", "Coder", "Note"], found.remarks)),
  ];
}

export async function codingPage(project, id) {
  const coding = await get(`codings/${id}`);
  const agreed = h("div", h("p.quiet", "Working it out…"));
  const update = () =>
    get(`codings/${id}/agreement`).then(
      (found) => fill(agreed, agreement(coding, found)),
      (error) => fill(agreed, h("p.quiet", error.message)),
    );
  const save = (ending) => () => download(`codings/${id}/table`, { ending }, `coded.${ending}`);
  const remove = removeButton("Remove this coding? Every code that its coders gave will be lost.", async () => {
    await api("DELETE", `codings/${id}`);
    go("codings");
  });
  update();
  return [
    heading(
      `Coding: ${titleOf(coding)}`,
      `“${coding.design.text}” in ${coding.source}`,
      button("Download xlsx", save("xlsx")),
      button("Download CSV", save("csv")),
      remove,
    ),
    codersCard(project, coding),
    card("2. Agree", agreed, h("div.actions", button("Update agreement", update))),
    h("h2", "3. Use the codes"),
    h("div.tiles", codeTiles(project, `#/codings/${id}`)),
  ];
}
