// Draws each figure into its section, one at a time, so that the page answers meanwhile.
(async () => {
  const figures = JSON.parse(document.getElementById("figures").textContent);
  const config = {
    responsive: true,
    displaylogo: false,
    modeBarButtons: [["zoom2d", "pan2d", "autoScale2d", "resetScale2d"]],
  };

  for (const [key, figure] of Object.entries(figures)) {
    const section = document.getElementById(key);
    const chart = section.querySelector(".chart");
    await Plotly.newPlot(chart, figure.data, figure.layout, { ...config, displayModeBar: !figure.withoutWebGL && "hover" });
    if (chart.querySelector(".no-webgl")) {
      Plotly.purge(chart);
      await Plotly.newPlot(chart, figure.withoutWebGL.data, figure.withoutWebGL.layout, config);
    } else if (figure.withoutWebGL) {
      section.querySelector(".caption").append(" Drag along an axis to filter.");
    }
    section.querySelector(".log input")?.addEventListener("change", (event) => {
      Plotly.relayout(chart, { "yaxis.type": event.target.checked ? "log" : "linear", "yaxis.autorange": true });
    });
    await new Promise((resume) => setTimeout(resume));
  }
  document.body.dataset.drawn = "true";
})();
