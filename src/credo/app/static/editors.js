// A way to answer for each kind. `answer` returns what it holds, or null, or throws the reason.

import { field, glance, niceStep, read, slider } from "./fields.js";
import { captions, exact, fill, h, percent, range, spanOf, withUnit } from "./page.js";

const USUAL = [0.1, 0.5, 0.9];
const BINS = 10;
const CHIPS_HIGH = 10;

const unitOf = (unit) => h("span", { class: "unit" }, unit);
const row = (words, ...controls) => h("div", { class: "row" }, h("span", { class: "words" }, words), controls);

export function chance(share) {
  const odds = 1 / share;
  return share > 0 && share < 0.5 && Math.abs(odds - Math.round(odds)) < 1e-6 ? `1 in ${Math.round(odds)}` : percent(share);
}

export function quantileWords(prob) {
  if (prob === 0 || prob === 1) return prob ? "It is never above" : "It is never below";
  if (prob === 0.5) return "As likely above as below";
  const share = Math.min(prob, 1 - prob);
  return `A ${chance(share)} chance it is ${prob < 0.5 ? "at most" : "above"}`;
}

function quantiles({ unit }, offered, given) {
  const probs = [...new Set([...(offered?.asked ?? USUAL), ...(given?.asked ?? [])])].sort((a, b) => a - b);
  const fields = probs.map((prob) => field(quantileWords(prob), given?.said[given.asked.indexOf(prob)]));
  const sliders = fields.map((each) => slider(each));
  // They come after all the fields, so that Tab leads from one number to the next.
  sliders.forEach((each, at) => each.style.setProperty("grid-area", `${at + 1} / 2`));
  // Any scale offered before the expert has given one would anchor the answer.
  function rescale() {
    const values = fields.map(glance).filter((value) => value != null);
    const span = spanOf(values);
    const step = span > 0 ? niceStep(span / 100) : 1;
    const end = (value) => exact(Math.round(value / step) * step);
    const scale = span > 0 ? { min: end(Math.min(...values) - span / 2), max: end(Math.max(...values) + span / 2), step } : {};
    for (const each of sliders) Object.assign(each, { ...scale, disabled: !(span > 0) }).follow();
  }
  sliders.forEach((dragged, at) => {
    fields[at].addEventListener("change", rescale);
    dragged.addEventListener("change", () => [dragged.min, dragged.max].includes(dragged.value) && rescale());
    dragged.addEventListener("input", () => fields.forEach((other, to) => {
      if (glance(other) == null || (glance(other) - glance(fields[at])) * (to - at) >= 0) return;
      other.value = fields[at].value;
      sliders[to].follow();
    }));
  });
  rescale();
  return {
    parts: [
      h("p", { class: "quiet" }, "Type the lowest and the highest first. After that you can also drag."),
      h("div", { class: "quantiles" }, probs.map((prob, at) => row(quantileWords(prob), fields[at], unitOf(unit))), sliders),
    ],
    answer() {
      const pairs = probs.map((prob, at) => [prob, read(fields[at])]).filter(([, value]) => value != null);
      const said = pairs.map(([, value]) => value);
      const fall = said.findIndex((value, at) => value < said[at - 1]);
      if (fall > 0) throw new Error(`The values must rise from top to bottom, and ${said[fall]} is less than ${said[fall - 1]}.`);
      return said.length ? { asked: pairs.map(([prob]) => prob), said } : null;
    },
  };
}

function probability({ unit, is_binary }, offered, given) {
  const known = (given ?? offered)?.asked;
  const ends = [field("Above", known?.[0]), field("At most", known?.[1])];
  const share = field("The chance, in percent", given && exact(100 * given.said[0]));
  share.isPercent = true;
  const event = offered
    ? h("p", {}, is_binary ? "How likely is a “yes”?" : `How likely is it to be ${range(...known, unit)}?`)
    : [
      h("p", { class: "quiet" }, "Fill in one end or both, and say how likely that is."),
      row("It is above", ends[0], unitOf(unit)),
      row("It is at most", ends[1], unitOf(unit)),
    ];
  return {
    parts: [event, row("The chance", share, unitOf("%"), slider(share, 0, 100, 1))],
    answer() {
      const [asked, value] = [ends.map(read), read(share)];
      if (value == null) return null;
      if (value < 0 || value > 100) throw new Error("A chance lies from 0 to 100.");
      if (asked.every((end) => end == null)) throw new Error("Say what this is the chance of.");
      if (!asked.includes(null) && asked[0] >= asked[1]) throw new Error("The second end must be the higher.");
      return { asked, said: [exact(value / 100)] };
    },
  };
}

function chips({ unit }, offered, given) {
  let edges = (given ?? offered)?.asked ?? [];
  let counts = [];
  let placed = given;
  const board = h("div", { class: "board" });
  const ends = [field("Lowest", edges[0]), field("Highest", edges.at(-1))];

  function bin(caption, count) {
    const typed = h("input", { type: "number", min: 0, step: "any", value: count, "aria-label": `Chips on ${withUnit(caption, unit)}` });
    const slots = Array.from({ length: CHIPS_HIGH }, (_, at) => h("span", {
      onclick() {
        typed.value = typed.valueAsNumber === at + 1 ? at : at + 1;
        for (const type of ["input", "change"]) typed.dispatchEvent(new Event(type, { bubbles: true }));
      },
    }));
    typed.oninput = () => slots.forEach((slot, at) => slot.classList.toggle("chip", at < typed.valueAsNumber));
    typed.oninput();
    counts.push(typed);
    return h("div", {}, h("div", { class: "stack", "aria-hidden": true }, slots), typed, h("small", {}, caption));
  }
  function lay(said) {
    counts = [];
    fill(board, captions({ kind: "chips", asked: edges }).map((caption, at) => bin(caption, said?.[at] ?? 0)));
  }
  function divide() {
    const [low, high] = ends.map(glance);
    if (low == null || high == null || high <= low) return;
    const step = niceStep((high - low) / BINS);
    const [first, last] = [Math.floor(exact(low / step)), Math.ceil(exact(high / step))];
    edges = Array.from({ length: last - first + 1 }, (_, at) => exact((first + at) * step));
    // Chips that are already down move to the new bin that holds the middle of their old one.
    const moved = edges.slice(1).map(() => 0);
    placed?.said.forEach((count, at) => {
      const [from, to] = placed.asked.slice(at, at + 2);
      const holder = edges.findLastIndex((edge) => edge <= ((from ?? to) + (to ?? from)) / 2);
      moved[Math.min(Math.max(holder, 0), moved.length - 1)] += count;
    });
    lay(moved);
  }
  board.addEventListener("input", () => {
    placed = { asked: edges, said: counts.map((typed) => typed.valueAsNumber || 0) };
  });
  for (const end of ends) end.addEventListener("input", divide);
  lay(given?.said);
  return {
    parts: [
      h("p", { class: "quiet" }, "Spread about 20 chips, with more where it is more likely to fall. A value on an edge belongs to the higher bin."),
      !offered && h("div", { class: "line" }, "Surely from", ends[0], "to", ends[1], unitOf(unit)),
      board,
    ],
    answer() {
      const [low, high] = ends.map(read);
      if (low != null && high != null && high <= low) throw new Error("The second end must be the higher.");
      const said = counts.map((typed) => typed.valueAsNumber || 0);
      if (said.some((count) => count < 0)) throw new Error("A bin cannot hold fewer than no chips.");
      return said.some(Boolean) ? { asked: edges, said } : null;
    },
  };
}

const pair = (words, needsBoth) => ({ unit }, offered, given) => {
  const { asked } = given ?? offered;
  const [lead, ...labels] = words(asked);
  const fields = labels.map((label, at) => field(label, given?.said[at]));
  return {
    parts: [h("p", {}, lead), labels.map((label, at) => row(label, fields[at], unitOf(unit)))],
    answer() {
      const said = fields.map(read);
      if (said.every((value) => value == null)) return null;
      if (needsBoth && (said.includes(null) || said[0] >= said[1])) throw new Error("Give both ends, the lower first.");
      if (!needsBoth && said[1] != null && said[1] <= 0) throw new Error("A standard deviation must be above zero.");
      return { asked, said };
    },
  };
};

function correlation(_question, _offered, given) {
  const value = field("The correlation", given?.said[0]);
  return {
    parts: [row("From −1 to 1", value, unitOf(""), slider(value, -1, 1, 0.05))],
    answer() {
      if (Math.abs(read(value)) > 1) throw new Error("A correlation lies from −1 to 1.");
      return read(value) == null ? null : { asked: [], said: [read(value)] };
    },
  };
}

function draws({ unit }, _offered, given) {
  const list = h("textarea", { rows: 3, "aria-label": "Values" }, given?.said.join(" "));
  return {
    parts: [h("p", {}, `Name values that it could take${unit && `, in ${unit}`}, with spaces between them.`), list],
    answer() {
      const said = list.value.split(/[,;]?\s+/).filter(Boolean).map((value) => read({ value }));
      return said.length ? { asked: [], said } : null;
    },
  };
}

export const EDITORS = {
  quantiles: { name: "Low to high", make: quantiles },
  probability: { name: "A chance", make: probability },
  chips: { name: "Chips", make: chips },
  interval: { name: "A range", make: pair(([prob]) => [`What range holds it with a ${percent(prob)} chance?`, "From", "To"], true) },
  moments: { name: "Average and spread", make: pair(() => ["Give either, or both.", "Average", "Standard deviation"], false) },
  correlation: { name: "Correlation", make: correlation },
  draws: { name: "Examples", make: draws },
};
