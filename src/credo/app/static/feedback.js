// What a fit implies, in pictures and plain words.

import { drawAnswer } from "./charts.js";
import { quantileWords } from "./editors.js";
import { field, read } from "./fields.js";
import { $, captions, fill, fullHeading, h, percent, rounded, spanOf, table, withUnit } from "./page.js";

const spanOfPicture = (picture) => (picture?.curve ? spanOf(picture.curve.x) : 2);

// `dispute` is given a probability and the value that the expert would put there instead.
export async function showPicture(question, picture, dispute) {
  const { answer, implied } = picture;
  const isShare = ["probability", "chips"].includes(answer.kind);
  const total = answer.kind === "chips" ? answer.said.reduce((a, b) => a + b) : 1;
  const said = answer.said.map((value) => (isShare ? `${Math.round(100 * value / total)}%` : value ?? "–"));
  const model = implied.map((value) => (isShare ? `${Math.round(100 * value)}%` : rounded(value, spanOfPicture(picture))));
  const rows = [
    [h("span", { class: "model" }, "Model"), ...model],
    [h("span", { class: "said" }, "You said"), ...(answer.kind === "probability" ? answer.said.map(percent) : said)],
  ];
  fill($("numbers"), implied.length > 0 && table([question.unit, ...(question.is_binary ? ["Chance of a “yes”"] : captions(answer))], rows));
  showConsequence(question, question.is_binary ? {} : picture, dispute);
  $("picture").hidden = false;
  await drawAnswer($("chart"), picture);
}

function showConsequence({ scope, unit }, picture, dispute) {
  if (!picture.consequence) return fill($("consequence"));
  const { prob, value, share } = picture.consequence;
  const odds = `1 in ${Number((1 / share).toPrecision(share > 0.1 ? 1 : 2))}`;
  const shown = picture.curve.is_discrete ? value : rounded(value, spanOfPicture(picture));
  const side = `${prob > 0.5 ? "above" : "below"} ${withUnit(shown, unit)}`;
  const claim = scope === "case" ? `About ${odds} would be ${side}` : `There is about a ${odds} chance that it is ${side}`;
  const buttons = h("div", { class: "line" });
  const reply = (...parts) => fill(buttons, parts);
  function correct() {
    if (picture.answer.kind !== "quantiles") return reply("Then change your answer until it does.");
    const own = field(quantileWords(prob));
    const submit = (event) => {
      event.preventDefault();
      dispute(prob, () => read(own));
    };
    reply(h("form", { class: "line", onsubmit: submit }, quantileWords(prob), own, unit, h("button", {}, "Add")));
    own.focus();
  }
  function agree() {
    reply("Good.");
    $("next").querySelector("button")?.focus();
  }
  reply(h("button", { onclick: agree }, "Yes"), h("button", { onclick: correct }, "No"));
  return fill($("consequence"), h("p", {}, h("strong", {}, claim), ": does that seem right?"), buttons);
}

export function showConflicts(conflicts, pictures, questions, open) {
  function item({ key, said, implied, is_own }) {
    const question = questions.find((each) => each.key === key);
    if (!question) return null;
    if (!is_own) return h("li", {}, `${fullHeading(question)}, as set for everyone.`);
    const kind = pictures[key]?.answer.kind;
    const words = kind === "probability"
      ? (values) => values.map(percent).join(", ")
      : (values) => withUnit(values.map((v) => (values === said ? v : rounded(v, spanOfPicture(pictures[key])))).join(", "), question.unit);
    const hasNumbers = ["quantiles", "moments", "correlation"].includes(kind) || (kind === "probability" && said[0] === pictures[key].answer.said[0]);
    const link = h("button", { class: "link", onclick: () => open(key) }, fullHeading(question));
    return h("li", {}, link, hasNumbers && `: you said ${words(said)}. Without that, your other numbers point to ${words(implied)}.`);
  }
  fill($("conflicts"), conflicts.length > 0 && [
    h("p", {}, h("strong", {}, "Worth a second look."), " The model cannot follow all of your numbers at once. If you stand by these, say why in the note."),
    h("ul", {}, conflicts.map(item)),
  ]);
}
