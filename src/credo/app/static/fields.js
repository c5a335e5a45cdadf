// Numbers that are typed or dragged.

import { exact, h } from "./page.js";

// A browser's own number field drops a comma that its language does not expect: 1,5 becomes 15.
export function read(field) {
  const text = field.value.trim().replace("\u2212", "-").replace(field.isPercent ? /\s*%$/ : /$/, "");
  if (!text) return null;
  if (/^[-+]?[1-9]\d{0,2},\d{3}$/.test(text)) {
    throw new Error(`“${text}” could be read in two ways. Write ${text.replace(",", "")} or ${text.replace(",", ".")}.`);
  }
  const value = /^[-+]?(\d+[.,]?\d*|[.,]\d+)(e[-+]?\d+)?$/i.test(text) ? Number(text.replace(",", ".")) : NaN;
  if (!Number.isFinite(value)) throw new Error(`“${text}” is not a number.`);
  return value;
}

export function glance(field) {
  try {
    return read(field);
  } catch {
    return null;
  }
}

export const field = (label, value) =>
  h("input", { class: "number", inputmode: "decimal", autocomplete: "off", "aria-label": label, value });

export function slider(typed, min, max, step) {
  const label = `${typed.getAttribute("aria-label")}, by dragging`;
  const element = h("input", { type: "range", min, max, step, "aria-label": label });
  const follow = () => {
    element.value = glance(typed) ?? (Number(element.min) + Number(element.max)) / 2;
    element.classList.toggle("unset", glance(typed) == null);
  };
  element.addEventListener("input", () => {
    typed.value = exact(element.valueAsNumber);
    follow();
  });
  typed.addEventListener("input", follow);
  follow();
  return Object.assign(element, { follow });
}

// The least of 1, 2 and 5 times a power of ten that is at least this much.
export function niceStep(size) {
  const power = 10 ** Math.floor(Math.log10(size));
  return exact(power * [1, 2, 5, 10].find((factor) => factor * power >= size * 0.999));
}
