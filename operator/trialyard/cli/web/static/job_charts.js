// The report's curves and parallel coordinates, with what lets the user filter on them.
import { $, h, show } from "./page.js";

// Plotly is large, so the rest of the page does not wait for it.
const plotly = new Promise((onload) => document.head.append(h("script", { src: "plotly.js", onload })));
const [curves, parallel] = [$("#curves .chart"), $("#parallel .chart")];
const logScale = $("#curves .log input");
// Of the parallel axes, which run from 0 to 1 with inactive parameters and failed trials below.
const [BOTTOM, TOP] = [-0.17, 1.05];
let latest, dragging, pointedAt;

export async function drawCharts(view, trials) {
  latest = { view, trials };
  await plotly;
  // The table is painted first.
  await new Promise((resume) => requestAnimationFrame(() => setTimeout(resume)));
  if (latest.trials === trials && !dragging) await redraw();
}

async function redraw() {
  if (!latest || !window.Plotly) return;
  const { view, trials } = latest;
  $("#curves .empty").hidden = Boolean(trials.curves);
  $("#parallel .empty").hidden = Boolean(trials.parallel);
  logScale.parentNode.hidden = !trials.curves?.allowLog;
  if (trials.curves) await drawCurves(view, trials.curves);
  if (trials.parallel) await drawParallel(view, trials.parallel, trials.axes);
  document.body.dataset.drawn = Number(document.body.dataset.drawn ?? 0) + 1;
}

export function highlight(trial) {
  clearTimeout(pointedAt?.timer);
  pointedAt = { ...trial, timer: setTimeout(redraw, 60) };
}

// Adds the line of the trial that is pointed at in the table.
function draw(chart, figure, layout, points = [], config = {}) {
  const trace = {
    x: points.map(([x]) => x),
    y: points.map(([, y]) => y),
    mode: "lines+markers",
    line: { color: figure.layout.font.color, width: 2.5 },
    showlegend: false,
    hoverinfo: "skip",
  };
  const whole = { ...figure, data: [...figure.data, trace], layout: { ...figure.layout, ...layout } };
  return drawFigure(chart, whole, { displayModeBar: false, ...config });
}

async function drawCurves(view, figure) {
  const { box } = view.query;
  const line = { color: figure.layout.font.color, width: 1, dash: "dot" };
  const layout = {
    dragmode: "select",
    selections: [],
    shapes: box ? [{ type: "rect", x0: box[0][0], x1: box[0][1], y0: box[1][0], y1: box[1][1], line }] : [],
    legend: { ...figure.layout.legend, itemclick: false, itemdoubleclick: false },
  };
  if (logScale.checked && figure.allowLog) layout.yaxis = { ...figure.layout.yaxis, type: "log", autorange: true };
  await draw(curves, figure, layout, pointedAt?.curve);
  curves.removeAllListeners("plotly_click");
  curves.removeAllListeners("plotly_selected");
  curves.on("plotly_click", ({ points }) => points[0].customdata && view.open(points[0].customdata));
  curves.on("plotly_selected", (event) => {
    const ends = (pair) => [Math.min(...pair), Math.max(...pair)];
    if (event?.range) view.change({ box: [ends(event.range.x), ends(event.range.y)] });
  });
}

async function drawParallel(view, figure, axes) {
  const [left, right] = [-0.6, axes.length - 0.6];
  const layout = {
    margin: { l: 0, r: 0, t: 36, b: 30, autoexpand: false },
    xaxis: { ...figure.layout.xaxis, range: [left, right], showticklabels: false, automargin: false },
    yaxis: { visible: false, range: [BOTTOM, TOP] },
  };
  await draw(parallel, figure, layout, pointedAt?.line, { staticPlot: true });
  show($("#parallel .axes"), [view.name, axes, view.query.spans], () =>
    axes.map(([column, label], index) => {
      const axis = draggableAxis(view, column, label);
      axis.style.left = `${(100 * (index - left)) / (right - left)}%`;
      axis.style.setProperty("--room", `${95 / axes.length}cqw`);
      return axis;
    }),
  );
}

function draggableAxis(view, column, label) {
  const marker = h("div", { className: "span" });
  const name = h("button", { title: label, onclick: () => view.sort(column) }, label);
  const axis = h("div", { className: "axis" }, marker, name);
  function mark(span) {
    marker.hidden = !span;
    if (!span) return;
    marker.style.bottom = `${(100 * (span[0] - BOTTOM)) / (TOP - BOTTOM)}%`;
    marker.style.top = `${(100 * (TOP - span[1])) / (TOP - BOTTOM)}%`;
  }
  function at({ clientY }) {
    const { top, height } = axis.getBoundingClientRect();
    return TOP - (TOP - BOTTOM) * Math.min(1, Math.max(0, (clientY - top) / height));
  }
  axis.onpointerdown = (down) => {
    if (down.target === name) return;
    const start = at(down);
    const span = (event) => (Math.abs(at(event) - start) < 0.02 ? null : [start, at(event)].sort((a, b) => a - b));
    axis.setPointerCapture(down.pointerId);
    axis.onpointermove = (event) => mark(span(event));
    axis.onpointerup = (event) => {
      axis.onpointermove = axis.onpointerup = null;
      view.setSpan(column, span(event));
    };
  };
  mark(view.query.spans[column]);
  return axis;
}

// A redraw would end Plotly's own drag.
curves.addEventListener("pointerdown", () => (dragging = true));
addEventListener("pointerup", () => (dragging = false));
logScale.onchange = redraw;
darkScreen.onchange = redraw;
