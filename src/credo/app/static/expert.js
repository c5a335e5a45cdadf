// The expert's page: one question at a time, saved and refitted after each change.

import { Answers } from "./answers.js";
import { drawAnswer } from "./charts.js";
import { EDITORS } from "./editors.js";
import { showConflicts, showPicture } from "./feedback.js";
import { $, alarm, fill, fullHeading, get, h } from "./page.js";

const SCOPES = {
  case: ["One case.", "Think of a single one, picked at random, and not of an average. Allow both for how they differ and for what you do not know."],
  truth: ["Not one case.", "This is an average or underlying value, which very many cases would pin down. Allow only for what you do not know."],
  pair: ["Two together.", "If one turned out high, would you expect the other to be high too (near 1), low (near −1), or unaffected (0)?"],
};
const NOTE_PAUSE = 700;
const ADVICE_PAUSE = 300; // in case another change follows

let questions, answers, question, editor, fit, advice, noteTimer;
let isFitting = false;
const unsent = new Set(); // of "answer" and "note": edited here, and not yet on disk

function showStatus() {
  const isSaved = !unsent.size && !answers.unsaved;
  $("status").textContent = isSaved ? (Object.keys(answers.entries).length ? "Saved" : "") : answers.unsaved ? "Saving…" : "Not saved yet";
  $("status").className = isSaved ? "saved" : "";
  $("undo").disabled = !answers.canUndo;
}

function showList() {
  const isAnswered = (each) => Boolean(answers.entry(each.key).answer) && !isHalfDone(each);
  const odd = advice?.conflicts.map(({ key }) => key) ?? [];
  $("count").textContent = `${questions.filter(isAnswered).length} of ${questions.length} answered`;
  questions.forEach((each, at) => {
    const state = odd.includes(each.key) ? "conflicting" : isAnswered(each) ? "answered" : "open";
    const button = $("questions").children[at].firstChild;
    Object.assign(button, { className: state, ariaCurrent: String(each === question), ariaLabel: `${fullHeading(each)}: ${state}` });
  });
}

function showEditor(kind) {
  const given = answers.entry(question.key).answer;
  const usual = question.scope === "pair" || question.is_binary ? [] : ["quantiles", "probability", "chips"];
  const kinds = [...new Set([question.form.kind, given?.kind ?? kind, ...usual])].filter(Boolean);
  kind ??= (given ?? question.form).kind;
  const ofKind = (form) => (form?.kind === kind ? form : null);
  editor = { kind, ...EDITORS[kind].make(question, ofKind(question.form), ofKind(given)) };
  const choose = (each) => () => {
    showEditor(each);
    $("modes").querySelector("[aria-pressed=true]").focus();
  };
  fill($("modes"), kinds.length > 1 && kinds.map((each) => h("button", { "aria-pressed": each === kind, onclick: choose(each) }, EDITORS[each].name)));
  fill($("editor"), given && !ofKind(given) && h("p", { class: "quiet" }, "An answer here replaces the one you gave another way."), editor.parts);
  fill($("problem"));
  unsent.delete("answer");
  showStatus();
}

function open(key, takesFocus = true) {
  const problem = unsent.has("answer") && $("problem").textContent;
  if (problem && key !== question.key) alarm(`Your last change to “${fullHeading(question)}” was not saved. ${problem}`);
  question = questions.find((each) => each.key === key) ?? questions[0];
  history.replaceState(null, "", `#${question.key}`);
  fill($("heading"), question.heading);
  fill($("setting"), question.setting && `Where ${question.setting}.`);
  fill($("scope"), h("strong", {}, SCOPES[question.scope][0]), " ", SCOPES[question.scope][1]);
  fill($("help"), question.help, question.is_shared && answers.expert && " An answer with no name also counts here, for everyone.");
  $("note").value = answers.entry(question.key).note;
  unsent.clear();
  showEditor();
  showFeedback();
  if (takesFocus) $("heading").focus();
}

// One value alone says nothing of spread, so its picture would only anchor the rest.
function isHalfDone({ key, form } = question) {
  const { answer } = answers.entry(key);
  const needsTwo = answer?.kind === "chips" || (answer?.kind === "quantiles" && form.asked.length !== 1);
  return needsTwo && answer.said.filter((value) => answer.kind === "quantiles" || value).length < 2;
}

async function showFeedback() {
  const isCurrent = fit?.revision === answers.revision;
  const isDue = !isCurrent && !isHalfDone();
  const isShown = answers.entry(question.key).answer && !isHalfDone();
  const picture = isShown && fit?.pictures?.[question.key];
  $("feedback").ariaBusy = String(isDue);
  const hint = isHalfDone()
    ? "That is a start. It takes two values, or chips in two bins, to show how unsure you are."
    : "Once you have answered, you will see your answer here beside what the model makes of it.";
  fill($("waiting"), (isCurrent && fit.error) || (!isShown && hint));
  showAdvice();
  if (isDue) refit();
  if (!picture) $("picture").hidden = true;
  else if (picture !== $("picture").shown || $("picture").hidden) {
    $("picture").shown = picture;
    await showPicture(question, picture, dispute);
  }
  if (isCurrent) $("feedback").dataset.revision = fit.revision;
}

// It is drawn again only if it differs, or its buttons would lose the focus.
function showAdvice() {
  showList();
  $("advice").ariaBusy = String(advice?.revision !== answers.revision);
  const shown = JSON.stringify([advice?.conflicts, advice?.next, question.key, isHalfDone()]);
  if (!advice || $("advice").shown === shown) return;
  $("advice").shown = shown;
  showConflicts(isHalfDone() ? [] : advice.conflicts, fit.pictures ?? {}, questions, open);
  const next = questions.find(({ key }) => key === advice.next);
  const button = next && h("button", { class: "primary", onclick: () => open(next.key) }, `${fullHeading(next)} →`);
  const isOffered = next && next !== question && Object.keys(answers.entries).length > 0;
  fill(
    $("next"),
    !next && h("p", {}, "That is every question. Thank you. You can still change any answer."),
    isOffered && [h("span", { class: "quiet" }, "Most useful next"), button],
  );
}

// One fit is asked for at a time, and is shown only if the answers have not moved on.
async function refit() {
  if (isFitting) return;
  const query = { expert: answers.expert, revision: answers.revision };
  const isWanted = () => query.revision === answers.revision;
  const excuse = ({ status, message }) => ({
    error: { 409: "These answers were changed in another window.", 422: `The model cannot use these answers yet. ${message}` }[status] ?? message,
  });
  isFitting = true;
  const found = await get("fit", query).catch(excuse);
  isFitting = false;
  if (isWanted()) fit = { ...found, ...query };
  await showFeedback();
  await new Promise((resolve) => setTimeout(resolve, ADVICE_PAUSE));
  if (!isWanted()) return;
  const inOrder = { conflicts: [], next: questions.find(({ key }) => !answers.entry(key).answer)?.key };
  const advised = await get("advice", query).catch(() => inOrder);
  if (!isWanted()) return;
  advice = { ...advised, ...query };
  if (advised.is_refitted) await refit();
  else showAdvice();
}

async function catchUp() {
  if (await answers.catchUp()) open(question.key, false);
  showStatus();
}

async function save(key, part) {
  const [name] = Object.keys(part);
  unsent.delete(name);
  const saving = answers.change(key, part);
  showStatus();
  try {
    await saving;
    alarm();
    showFeedback();
  } catch (error) {
    unsent.add(name);
    const button = (words, action) => h("button", { onclick: () => action().catch((failure) => alarm(failure.message)) }, words);
    const retry = () => save(key, part);
    if (error.status === 422 && key === question.key) fill($("problem"), error.message);
    else if (error.status !== 409) alarm(`Your last change was not saved. ${error.message}`, button("Try again", retry));
    else alarm(
      "Your last change was not saved, because these answers were changed in another window.",
      button("Show those answers", () => catchUp().then(() => alarm())),
      button("Save my change too", () => answers.catchUp().then(retry).then(() => open(key))),
    );
  }
  showStatus();
  return !unsent.has(name);
}

async function saveAnswer(make = editor.answer) {
  fill($("problem"));
  try {
    const made = make();
    const saved = answers.entry(question.key).answer;
    // An empty form of another kind takes nothing back.
    const kept = saved?.kind === editor.kind ? null : saved;
    return await save(question.key, { answer: made ? { kind: editor.kind, ...made } : kept });
  } catch (error) {
    fill($("problem"), error.message);
    unsent.add("answer");
    showStatus();
    return false;
  }
}

async function dispute(prob, value) {
  showEditor();
  const added = () => {
    const { asked, said } = editor.answer();
    if (value() == null) throw new Error("Give a value to add.");
    const isOut = asked.findIndex((other, at) => (said[at] - value()) * (other - prob) < 0);
    if (isOut >= 0) throw new Error(`That must not be ${prob > asked[isOut] ? "below" : "above"} ${said[isOut]}, which you gave already.`);
    return { asked: [...asked, prob], said: [...said, value()] };
  };
  if (await saveAnswer(added)) open(question.key);
}

function saveNote() {
  clearTimeout(noteTimer);
  save(question.key, { note: $("note").value.trim() });
}

function listen() {
  const edited = (name) => {
    unsent.add(name);
    showStatus();
  };
  $("editor").addEventListener("input", () => edited("answer"));
  $("editor").addEventListener("change", () => saveAnswer());
  $("editor").addEventListener("focusout", () => unsent.has("answer") && !$("alert").hasChildNodes() && saveAnswer());
  $("note").addEventListener("input", () => {
    edited("note");
    clearTimeout(noteTimer);
    noteTimer = setTimeout(saveNote, NOTE_PAUSE);
  });
  $("note").addEventListener("blur", () => unsent.has("note") && saveNote());
  $("undo").onclick = () => answers.undo().then(
    (key) => key && open(key, false),
    (error) => (error.status === 409 ? catchUp() : alarm(error.message)),
  );
  window.addEventListener("resize", () => !$("picture").hidden && drawAnswer($("chart"), $("picture").shown));
  window.addEventListener("focus", () => !unsent.size && catchUp().catch(() => showStatus()));
  window.addEventListener("beforeunload", (event) => (unsent.size || answers.unsaved) && event.preventDefault());
}

function welcome(experts) {
  const address = (expert) => `?${new URLSearchParams({ expert })}`;
  $("welcome").hidden = false;
  $("name").focus();
  $("name").form.onsubmit = (event) => {
    event.preventDefault();
    location.search = address($("name").value);
  };
  const links = experts.map((expert) => h("a", { class: "button", href: address(expert) }, expert || "Answers with no name"));
  fill($("returning"), links.length > 0 && [h("span", { class: "quiet" }, "Or go on as"), links]);
}

async function begin() {
  const interview = await get("interview");
  const expert = new URLSearchParams(location.search).get("expert");
  document.title = $("title").textContent = interview.title;
  if (expert == null) return welcome(interview.experts);
  [questions, answers] = [interview.questions, await Answers.of(expert)];
  fill($("who"), answers.expert || "No name");
  fill($("questions"), questions.map((each) => h("li", {}, h("button", { onclick: () => open(each.key) }, fullHeading(each)))));
  $("interview").hidden = $("undo").hidden = false;
  listen();
  return open(location.hash.slice(1) || questions.find(({ key }) => !answers.entry(key).answer)?.key);
}

begin().catch((error) => alarm(error.message));
