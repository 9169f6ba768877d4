// The address after # names the page, so that Back and Reload work.

import { get } from "./api.js";
import { codebookPage } from "./codebook.js";
import { codingPage, codingsPage } from "./codings.js";
import { empty, fill, showProblem } from "./dom.js";
import { filePage, filesPage } from "./files.js";
import { runPage, runsPage } from "./runs.js";
import { sentencePage } from "./sentence.js";
import { taskPage } from "./tasks.js";

const PAGES = [
  [/^(sentence)?$/, sentencePage],
  [/^files$/, filesPage],
  [/^files\/(\d+)$/, filePage],
  [/^files\/(\d+)\/code$/, codebookPage],
  [/^(files|codings)\/(\d+)\/(\w+)(?:\/(\d+))?$/, taskPage],
  [/^runs$/, runsPage],
  [/^runs\/(\d+)$/, runPage],
  [/^codings$/, codingsPage],
  [/^codings\/(\d+)$/, codingPage],
];
const main = document.querySelector("main");
const project = get("project");
let latest = 0;

async function pageAt(path) {
  const [pattern, page] = PAGES.find(([pattern]) => pattern.test(path)) ?? [];
  if (!page) throw new Error("There is no such page.");
  return page(await project, ...path.match(pattern).slice(1));
}

async function show() {
  const [path, turn] = [location.hash.slice(2), ++latest];
  main.ariaBusy = "true";
  const content = await pageAt(path).catch((error) => empty("This page cannot be shown", error.message));
  if (turn !== latest) return;
  showProblem();
  fill(main, content).ariaBusy = null;
  for (const link of document.querySelectorAll("header a")) {
    link.ariaCurrent = link.hash === `#/${path.split("/")[0] || "sentence"}` ? "page" : null;
  }
  document.title = `${main.querySelector("h1, h2").textContent} · textimate`;
  (main.querySelector("[autofocus]") ?? main).focus({ preventScroll: true });
  scrollTo(0, 0);
}

addEventListener("hashchange", show);
// A file dropped beside the drop zone would otherwise replace the app in this tab.
for (const name of ["dragover", "drop"]) {
  addEventListener(name, (event) => event.dataTransfer.types.includes("Files") && event.preventDefault());
}
project.then(({ name }) => fill(document.getElementById("project"), `Project: ${name}`));
show();
