// Plotly reads its labels as markup, so it is given numbers and fixed words alone.

export const COLOURS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#b8860b", "#56b4e9", "#333333"];
const [MODEL, SAID] = COLOURS;
const CONFIG = { staticPlot: true, responsive: true };
const LAYOUT = {
  font: { family: "system-ui, sans-serif", size: 13, color: "#3d4752" },
  showlegend: false,
  barmode: "overlay",
  paper_bgcolor: "rgba(0,0,0,0)",
  plot_bgcolor: "rgba(0,0,0,0)",
};
const xaxis = () => ({ zeroline: false, gridcolor: "#edf0f3", showline: true, linecolor: "#aab3bc", exponentformat: "power" });

// The element holds the size, since Plotly forgets its own if it is resized while hidden.
function draw(element, traces, { height, ...layout }) {
  element.style.height = `${height}px`;
  return Plotly.react(element, traces, { ...layout, height, width: element.clientWidth }, CONFIG);
}

function shape({ x, y, is_discrete }, colour, opacity = "22") {
  if (is_discrete) return { type: "bar", x, y, marker: { color: `${colour}66` } };
  return { x, y, mode: "lines", fill: "tozeroy", fillcolor: colour + opacity, line: { color: colour, width: 2 } };
}

function strips({ kind, said }, implied) {
  const around = ([mean, sd]) => (mean == null ? [] : sd == null ? [mean] : [mean - sd, mean, mean + sd]);
  if (kind === "moments") [said, implied] = [around(said), around(implied)];
  const row = (x, level, color) => ({
    x, y: x.map(() => level), yaxis: "y2", mode: "lines+markers",
    line: { color, width: 2 }, marker: { color, size: 11, line: { color: "#fff", width: 1.5 } },
  });
  const links = said.map((value, at) => ({
    x: [value, implied[at]], y: [0, 1], yaxis: "y2", mode: "lines", line: { color: "#aab3bc", width: 1 },
  }));
  return [...links, row(implied, 1, MODEL), row(said, 0, SAID)];
}

function chips({ asked, said }, { x, is_discrete }) {
  const edges = asked.map((edge, at) => edge ?? (at ? Math.max(x.at(-1), asked.at(-2) + 1) : Math.min(x[0], asked[1] - 1)));
  const total = said.reduce((a, b) => a + b);
  const width = said.map((_, at) => edges[at + 1] - edges[at]);
  return {
    type: "bar", width,
    x: width.map((each, at) => edges[at] + each / 2 - (is_discrete && Number.isInteger(edges[at])) / 2),
    y: width.map((each, at) => said[at] / total / each),
    marker: { color: `${SAID}33`, line: { color: SAID, width: 1 } },
  };
}

function shaded({ asked: [above, below] }, curve) {
  const kept = curve.x.flatMap((x, at) => (x > (above ?? -Infinity) && x <= (below ?? Infinity) ? [at] : []));
  const part = { ...curve, x: kept.map((at) => curve.x[at]), y: kept.map((at) => curve.y[at]) };
  return shape(part, SAID, "44");
}

export function drawAnswer(element, { answer, implied, curve }) {
  const own = { chips, probability: shaded }[answer.kind];
  const layout = {
    ...LAYOUT,
    height: curve ? 270 : 130,
    margin: { l: own ? 12 : 68, r: 12, t: 6, b: 28 },
    xaxis: { ...xaxis(), dtick: curve?.is_discrete && curve.x.length < 12 ? 1 : undefined, anchor: own ? "y" : "y2", range: curve ? undefined : [-1.05, 1.05] },
    yaxis: { visible: false, rangemode: "tozero", domain: [own ? 0 : 0.32, 1] },
    yaxis2: {
      domain: [0, curve ? 0.28 : 1], range: [-0.6, 1.6], zeroline: false, showgrid: false,
      tickvals: [0, 1], ticktext: ["You said ", "Model "], visible: !own,
    },
  };
  const traces = [...(curve ? [shape(curve, MODEL)] : []), ...(own ? [own(answer, curve)] : strips(answer, implied))];
  return draw(element, traces, layout);
}

// At one height, or a narrow prior would flatten the others.
const peaked = (curve) => ({ ...curve, y: curve.y.map((y) => y / Math.max(...curve.y)) });

export function drawExperts(element, curves) {
  const traces = curves.flatMap((curve, at) => (curve ? [shape(peaked(curve), COLOURS[at % COLOURS.length], "18")] : []));
  const layout = {
    ...LAYOUT, height: 150, margin: { l: 12, r: 12, t: 4, b: 26 },
    xaxis: xaxis(), yaxis: { visible: false, rangemode: "tozero" },
  };
  return draw(element, traces, layout);
}
