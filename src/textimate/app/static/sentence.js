// Try a sentence: its scores follow the typing.

import { api } from "./api.js";
import { button, capital, card, cautions, field, fill, h, heading, showProblem } from "./dom.js";

const EXAMPLES = [
  "I can't wait, this trip will be amazing!",
  "Two hours on hold and nobody cares.",
  "I'm worried that I might lose my job.",
];
const SCALES = {
  sentiment: { low: -1, ends: ["negative", "positive"] },
  valence: { low: 0, ends: ["unpleasant", "pleasant"] },
  arousal: { low: 0, ends: ["calm", "excited"] },
  dominance: { low: 0, ends: ["powerless", "in control"] },
};
const RADIUS = 120;
let typed = EXAMPLES[0];

const shown = (score) => score?.toFixed(2).replace("-", "−") ?? "–";

function wheel(emotions) {
  const point = (turn, radius) => [Math.sin((turn * Math.PI) / 4) * radius, -Math.cos((turn * Math.PI) / 4) * radius];
  const wedge = (turn, radius) =>
    `M0,0 L${point(turn - 0.46, radius)} A${radius},${radius} 0 0 1 ${point(turn + 0.46, radius)} Z`;
  const entries = Object.entries(emotions);
  const petals = entries.map(([name, score], turn) => {
    const [x, y] = point(turn, RADIUS + 32);
    const across = x * 1.14;
    return [
      h(`path.ground.${name}`, { d: wedge(turn, RADIUS) }),
      // A petal's area, and not its length, follows the score.
      h(`path.${name}`, { d: wedge(turn, RADIUS * Math.sqrt(score ?? 0)) }),
      h("text", { x: across, y: y - 2 }, capital(name), h("tspan", { x: across, dy: 16 }, shown(score))),
    ];
  });
  const label = entries.map(([name, score]) => `${name} ${shown(score)}`).join(", ");
  return h("svg.wheel", { viewBox: "-205 -174 410 348", role: "img", "aria-label": label }, petals);
}

function scale(name, score) {
  const { low, ends } = SCALES[name];
  const marker = h("i", { hidden: score == null });
  marker.style.left = `${(100 * (score - low)) / (1 - low)}%`;
  return h(
    "div.scale",
    h("div", h("strong", capital(name)), h("output", { "aria-label": name, "aria-live": "off" }, shown(score))),
    h("div.track", marker),
    h(
      "div.quiet",
      ends.map((end) => h("small", end)),
    ),
  );
}

function scores({ emojis, emotions, scales, notices }) {
  const best = Object.entries(emojis).map(([emoji, score]) => h("li", `${emoji}\uFE0F`, h("small", shown(score))));
  return [
    cautions(notices),
    card("Emojis that fit", best.length ? h("ol.emojis", best) : h("p.quiet", "Type something to see its scores.")),
    h(
      "div.pair",
      card("Emotions", wheel(emotions)),
      card(
        "Tone",
        Object.keys(SCALES).map((name) => scale(name, scales[name])),
      ),
    ),
  ];
}

export function sentencePage() {
  const results = h("div");
  const box = h("textarea.sentence", { rows: 2, dir: "auto", autofocus: true, oninput: update }, typed);
  let asking = false;

  // One request at a time: whatever is typed meanwhile goes into the next.
  async function update() {
    if (asking) return;
    [asking, typed] = [true, box.value];
    try {
      fill(results, scores(await api("POST", "sentence", { text: typed })));
      showProblem();
    } catch (error) {
      fill(results);
      showProblem(error.message);
    }
    asking = false;
    if (box.value !== typed) update();
  }

  update();
  const example = (text) => button(text, () => ((box.value = text), update()), { class: "chip" });
  return [
    heading(
      "Try a sentence",
      "See what the bundled English measures make of it. Nothing leaves this computer.",
      h("a.button", { href: "#/files" }, "Analyze a whole file"),
    ),
    card(null, field("Your sentence", box), h("div.actions", EXAMPLES.map(example))),
    results,
  ];
}
