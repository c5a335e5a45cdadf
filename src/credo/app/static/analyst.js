// The analyst's page: everyone's answers and priors, side by side.

import { COLOURS, drawExperts } from "./charts.js";
import { $, alarm, captions, fill, fullHeading, get, h, percent, request, rounded, table } from "./page.js";

const card = (title, ...parts) => h("section", { class: "card" }, h("h2", {}, title), parts);
const list = (lines) => h("ul", {}, lines.map((line) => h("li", {}, line)));
const named = (name) => name || "No name";

function key({ name }, at) {
  return h("span", { class: "key", style: `--colour: ${COLOURS[at % COLOURS.length]}` }, named(name));
}

function priors(expert, at) {
  const rows = expert.hyperparameters.map(({ name, value, lower, upper, status }) => {
    const shown = (number) => rounded(number, lower == null || upper == null ? 0 : Math.min(upper - lower, Math.abs(value)));
    const interval = `${lower == null ? "−∞" : shown(lower)} to ${upper == null ? "∞" : shown(upper)}`;
    return [name, shown(value), interval, h("span", { class: status }, status)];
  });
  const unmet = expert.unmet.length ? `Cannot be met: ${expert.unmet.join("; ")}.` : `All ${expert.statements} statements are met.`;
  return h(
    "div", {},
    h("h3", {}, key(expert, at)),
    h("pre", {}, expert.priors.join("\n")),
    list([unmet, ...expert.open]),
    h("div", { class: "scroll" }, table(["Hyperparameter", "Value", "95% interval", "Status"], rows)),
  );
}

function showFits({ experts, parameters, targets, gaps, doubts }) {
  const charts = [];
  const figures = (title, group) => group.length > 0 && card(
    title,
    h("p", { class: "line" }, experts.map(key), h("span", { class: "quiet" }, "Each curve is scaled to the same height.")),
    h("div", { class: "figures" }, group.map(({ label, curves }) => {
      charts.push([h("div"), curves]);
      return h("figure", {}, h("figcaption", {}, label), charts.at(-1)[0]);
    })),
  );
  const apart = gaps.map(({ label, gap, lowest, highest }) => [label, percent(gap), lowest, highest]);
  fill(
    $("fitted"),
    doubts.length > 0 && h("div", { class: "aside warning" }, list(doubts)),
    figures("What each expects to see", targets),
    figures("Priors", parameters),
    card("What the answers determine", h("div", { class: "columns" }, experts.map(priors))),
    apart.length > 0 && card("Where they disagree", h("div", { class: "scroll" }, table(["", "Largest gap in probability", "Lowest", "Highest"], apart))),
  );
  return Promise.all(charts.map((chart) => drawExperts(...chart)));
}

function cell(entry) {
  const { answer, note } = entry ?? {};
  const words = answer && captions(answer);
  const part = (value, at) => [words[at], answer.kind === "probability" ? percent(value) : value].filter((each) => each != null).join(": ");
  const said = answer?.said.flatMap((value, at) => (value == null || (answer.kind === "chips" && !value) ? [] : h("span", { class: "part" }, part(value, at))));
  return [said ?? "–", note && h("q", {}, note)];
}

async function during(words, work) {
  fill($("status"), words);
  alarm();
  await work().catch((error) => alarm(error.message));
  fill($("status"));
}

const refresh = () => during("Fitting…", async () => {
  const { title, questions, experts } = await get("interview");
  document.title = $("title").textContent = `${title}: the analyst's view`;
  const all = await Promise.all(experts.map((expert) => get("answers", { expert })));
  const rows = questions.map((each) => [fullHeading(each) + (each.unit && ` (${each.unit})`), ...all.map(({ entries }) => cell(entries[each.key]))]);
  fill($("answers"), table(["Question", ...experts.map(named)], rows));
  const hasAnswers = all.some(({ entries }) => Object.values(entries).some(({ answer }) => answer));
  if (hasAnswers) await showFits(await get("overview"));
  else fill($("fitted"), card("No answers yet", h("p", {}, "The priors will appear here once someone has answered.")));
});

for (const button of document.querySelectorAll("[data-file]")) {
  button.onclick = () => during("Preparing the file…", async () => {
    const content = await (await request(`download/${button.dataset.file}`)).blob();
    h("a", { href: URL.createObjectURL(content), download: button.dataset.file }).click();
  });
}
$("refresh").onclick = refresh;
refresh();
