// What both pages need. Text only ever becomes text nodes, never markup.

export const $ = (id) => document.getElementById(id);
const present = (children) => children.flat(3).filter((child) => child || child === 0);

export function h(tag, attributes = {}, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) element[name] = value;
    else if (value != null) element.setAttribute(name, value);
  }
  element.append(...present(children));
  return element;
}

export const fill = (element, ...children) => element.replaceChildren(...present(children));

export function table(headings, rows) {
  const line = ([first, ...rest]) =>
    h("tr", {}, h("th", { scope: "row" }, first), rest.map((cell) => h("td", {}, cell)));
  const head = h("tr", {}, headings.map((text) => h("th", { scope: "col" }, text)));
  return h("table", {}, h("thead", {}, head), h("tbody", {}, rows.map(line)));
}

export async function request(path, options) {
  const response = await fetch(path, options).catch(() => ({ status: 403 }));
  if (response.ok) return response;
  const message = response.status === 403
    ? "The interview has stopped. What was saved is safe: start it again, and open its new address."
    : await response.json().then((body) => body.error, () => null);
  const error = new Error(message ?? "Something went wrong. The analyst's terminal says what.");
  throw Object.assign(error, { status: response.status });
}

export const get = async (name, query = {}) =>
  (await request(`api/${name}?${new URLSearchParams(query)}`)).json();

export function alarm(message, ...buttons) {
  fill($("alert"), message && h("span", {}, message), buttons);
}

export const exact = (value) => Number(value.toPrecision(12));
export const percent = (share) => `${Number((100 * share).toPrecision(share < 0.1 ? 2 : 3))}%`;
export const withUnit = (text, unit) => (unit ? `${text}${unit === "%" ? "" : "\u00a0"}${unit}` : text);

// To about a hundredth of the span in which it is seen.
export function rounded(value, span) {
  if (value == null) return "–";
  const size = Math.floor(Math.log10(Math.abs(value) || 1));
  const digits = span > 0 ? size - Math.floor(Math.log10(span / 30)) + 1 : 3;
  if (digits < 1) return "0";
  return String(Number(value.toPrecision(Math.min(digits, 15))));
}

export function range(above, below, unit) {
  if (above == null) return withUnit(`at most ${below}`, unit);
  return withUnit(below == null ? `above ${above}` : `between ${above} and ${below}`, unit);
}

export const spanOf = (values) => Math.max(...values) - Math.min(...values);

// What each number of an answer is, and whether those numbers are chances.
export function captions({ kind, asked }) {
  const bins = asked.slice(1).map((end, at) => [asked[at], end]);
  const bin = ([from, to]) => (from == null ? `under ${to}` : to == null ? `${from} up` : `${from} to ${to}`);
  return {
    quantiles: () => asked.map((prob) => `${percent(prob)} at or\u00a0below`),
    probability: () => [`Chance: ${range(...asked)}`],
    chips: () => bins.map(bin),
    interval: () => [`${percent(asked[0])} from`, "to"],
    moments: () => ["Average", "Standard deviation"],
    correlation: () => ["Correlation"],
    draws: () => [],
  }[kind]();
}

export const fullHeading = (question) =>
  question.heading + (question.setting && !question.is_named ? `, where ${question.setting}` : "");
