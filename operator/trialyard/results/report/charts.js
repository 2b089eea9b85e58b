// Draws a figure in the screen's light or dark, for the report and `trialyard ui`.
const darkScreen = matchMedia("(prefers-color-scheme: dark)");

function drawFigure(chart, figure, config = {}) {
  const swaps = new Map(Object.entries(darkScreen.matches ? figure.dark : {}));
  // Plotly writes into what it is given, so this also copies.
  const themed = (value, isColour) => {
    if (Array.isArray(value)) return value.map((each) => themed(each, isColour));
    if (value === null || typeof value !== "object") return (isColour && swaps.get(value)) || value;
    return Object.fromEntries(Object.entries(value).map(([key, each]) => [key, themed(each, key.includes("color"))]));
  };
  return Plotly.react(chart, themed(figure.data), themed(figure.layout), {
    responsive: true,
    displaylogo: false,
    showTips: false,
    modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "resetScale2d"]],
    ...config,
  });
}
