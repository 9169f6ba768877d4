// A run: its progress, then its report and tables.

import { address, api, download, get } from "./api.js";
import { button, card, copyButton, empty, field, fill, go, h, heading } from "./dom.js";
import { options, refresh, removeButton, table, whileShown } from "./dom.js";

const STATES = {
  waiting: "Waiting its turn",
  running: "Running",
  done: "Done",
  failed: "Stopped",
  cancelled: "Cancelled",
  interrupted: "Interrupted",
};
const ENDED = { cancelled: "This run was cancelled.", interrupted: "The app was closed before this run could finish." };

const isLive = (run) => run.status === "waiting" || run.status === "running";

const started = (run) =>
  new Date(`${run.started.replace(" ", "T")}Z`).toLocaleString([], { dateStyle: "medium", timeStyle: "short" });

export async function runsPage(project) {
  const runs = await get("runs");
  const title = heading("Reports", "Every run of this project, the latest first.");
  if (!runs.length) {
    const action = h("a.button.primary", { href: "#/files" }, "Choose a file");
    return [title, empty("No reports yet", "Drop in a file and run an analysis. Its report is kept here.", action)];
  }
  const badges = new Map(runs.map((run) => [run.id, h("span")]));
  const mark = ({ id, status }) => badges.has(id) && fill(badges.get(id), h(`span.badge.${status}`, STATES[status]));
  const row = (run) => [
    h("a", { href: `#/runs/${run.id}` }, `${run.id}. ${project.tasks[run.task].title}`),
    run.source,
    started(run),
    mark(run),
  ];
  const list = card(null, table("Runs", ["Run", "File", "Started", "State"], runs.map(row)));
  return [title, runs.some(isLive) ? whileShown(list, 1000, async () => (await get("runs")).forEach(mark)) : list];
}

function progress(run) {
  const [words, bar] = [h("p", { role: "status" }), h("progress", { "aria-label": "Progress" })];
  const show = ({ status, progress: [label, done, total] }) => {
    words.textContent = status === "waiting" ? "Waiting for another run to finish…" : `${label ?? "Starting"}…`;
    if (Number(total)) bar.value = done / total;
    else bar.removeAttribute("value");
  };
  const cancel = button("Cancel", async () => (await api("POST", `runs/${run.id}/cancel`), refresh()));
  const node = card(
    null,
    words,
    bar,
    h("div.actions", cancel, h("span.quiet", "You can leave this page. The run goes on.")),
  );
  show(run);
  return whileShown(node, 300, async () => {
    const now = await get(`runs/${run.id}`);
    if (isLive(now)) show(now);
    else if (node.isConnected) refresh();
  });
}

function results({ id, tables }) {
  const which = h(
    "select",
    options(tables.map((value) => ({ value, label: value.replace(/^tables\/|\.csv$/g, "").replaceAll("_", " ") }))),
  );
  const saved = (ending) => () => {
    const name = which.value.replace(/^tables\//, "").replace(/csv$/, ending);
    return download(`runs/${id}/table`, { name: which.value, ending }, name);
  };
  const report = address(`runs/${id}/report`);
  const bar = h(
    "div.actions.toolbar",
    field("Table", which),
    button("Download xlsx", saved("xlsx")),
    button("Download CSV", saved("csv")),
    button("Download everything", () => download(`runs/${id}/everything`, {}, `run_${id}.zip`)),
    h("a.button", { href: report, target: "_blank" }, "Open the report in a tab"),
  );
  return [bar, h("iframe", { src: report, sandbox: "", title: "The report" })];
}

export async function runPage(project, id) {
  const run = await get(`runs/${id}`);
  const { file, coding } = run.request;
  const again = `#/${coding ? `codings/${coding}` : `files/${file}`}/${run.task}/${id}`;
  const remove = removeButton("Remove this run and its report?", async () => {
    await api("DELETE", `runs/${id}`);
    go("runs");
  });
  const stopped = () =>
    card("There is no report", h("p.caution.grave", { role: "alert" }, run.problem ?? ENDED[run.status]));
  return [
    coding && h("a.back", { href: `#/codings/${coding}` }, "← The coding"),
    heading(
      project.tasks[run.task].title,
      `Run ${id} · ${run.source} · ${started(run)}`,
      h("a.button", { href: again }, "Change and run again"),
      copyButton("Copy the command", run.command),
      remove,
    ),
    isLive(run) ? progress(run) : run.status === "done" ? results(run) : stopped(),
    h("details", h("summary", "The command that repeats this run"), h("pre", run.command)),
  ];
}
