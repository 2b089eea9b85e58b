const figures = JSON.parse(document.getElementById("figures").textContent);

async function drawSection(section) {
  const logScale = section.querySelector(".log input")?.checked;
  for (const [index, chart] of section.querySelectorAll(".chart").entries()) {
    const figure = figures[section.id][index];
    const yaxis = { ...figure.layout.yaxis, type: "log", autorange: true };
    const layout = logScale ? { ...figure.layout, yaxis } : figure.layout;
    await drawFigure(chart, { ...figure, layout }, { displayModeBar: !figure.withoutWebGL && "hover" });
    if (chart.querySelector(".no-webgl")) {
      Plotly.purge(chart);
      await drawFigure(chart, (figures[section.id][index] = figure.withoutWebGL));
    } else if (figure.withoutWebGL) {
      section.querySelector(".drag").textContent = " Drag along an axis to filter.";
    }
    // One at a time, so that the page answers meanwhile.
    await new Promise((resume) => setTimeout(resume));
  }
}

async function drawAll() {
  for (const key of Object.keys(figures)) await drawSection(document.getElementById(key));
  document.body.dataset.drawn = "true";
}

// Numbers go before text, and empty cells last.
function sortBy(header) {
  const table = header.closest("table");
  const sign = header.ariaSort === "ascending" ? -1 : 1;
  for (const each of header.parentNode.cells) each.ariaSort = null;
  header.ariaSort = sign > 0 ? "ascending" : "descending";
  const collator = new Intl.Collator("en", { numeric: true });
  const rows = Array.from(table.tBodies[0].rows, (row) => {
    const text = row.cells[header.cellIndex].textContent;
    return { row, text, kind: text === "-" || !text ? 2 : Number(isNaN(text)) };
  });
  rows.sort((a, b) => a.kind - b.kind || sign * (a.kind ? collator.compare(a.text, b.text) : a.text - b.text));
  const body = document.createElement("tbody");
  const old = table.tBodies[0];
  old.replaceChildren();
  for (const { row } of rows) body.append(row);
  old.replaceWith(body);
}

for (const box of document.querySelectorAll(".log input")) box.onchange = () => drawSection(box.closest("section"));
for (const header of document.querySelectorAll("#trials th")) header.onclick = () => sortBy(header);
darkScreen.onchange = drawAll;
drawAll();
