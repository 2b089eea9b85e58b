// A job's screen. The filters, the table and the charts all change one query, which the server answers.
import { drawCharts, highlight } from "./job_charts.js";
import { $, actionButtons, bar, h, phase, poll, quiet, refuse, show } from "./page.js";

const count = (number) => number.toLocaleString("en");

export function openJob(name) {
  let query = { where: [], phases: [], spans: {}, box: null, sort: null, descending: false, page: 0 };
  let accepted = query;
  let version = "";

  const view = {
    name,
    get query() {
      return query;
    },
    change(part) {
      query = { ...query, page: 0, ...part };
      version = "";
      refuse("");
      updates.now();
    },
    // Up, then down, then the best first again.
    sort(column) {
      const again = query.sort === column;
      view.change({ sort: again && query.descending ? null : column, descending: again && !query.descending });
    },
    setSpan(column, span) {
      const { [column]: _, ...others } = query.spans;
      view.change({ spans: span ? { ...others, [column]: span } : others });
    },
    open: (trial) => (location.hash = `#/${name}/${trial}`),
  };

  async function use({ job, trials, loading, version: latest }) {
    $("#job").hidden = false;
    showHeader(job);
    if (!trials) return;
    if (query.where.length > accepted.where.length) $("#where").value = "";
    accepted = query;
    version = latest;
    show($("#advice"), trials.advice, (all) => all.map((text) => h("p", { className: "advice" }, text)));
    show($("#chips"), [name, trials.phases, query], () => chips(view, trials));
    $("#count").textContent =
      (trials.chosen < trials.total ? `${count(trials.chosen)} of ` : "") +
      `${count(trials.total)} ${trials.total === 1 ? "trial" : "trials"}${loading ? " so far" : ""}` +
      (trials.drawn < trials.chosen ? `; the charts show this page and a sample, ${trials.drawn} in all` : "");
    show($("#table"), [trials.columns, trials.rows, trials.chosen, query], () => trialTable(view, trials));
    await drawCharts(view, trials);
  }

  function failed(error) {
    if (error.status !== 400 || query === accepted) return false;
    view.change(accepted);
    refuse(error.message);
    return true;
  }

  const path = () => `jobs/${name}?${new URLSearchParams({ query: JSON.stringify(query), version })}`;
  const updates = poll(path, use, { failed });
  $("#where").value = "";
  $("#where").onkeydown = ({ key, target }) => {
    if (key === "Enter" && target.value.trim()) view.change({ where: [...query.where, target.value.trim()] });
  };
  return updates;
}

function showHeader(job) {
  const parts = $("#job header");
  if (!parts.children.length) parts.append(h("div", { className: "title" }), h("div"), h("div"));
  const [title, progress, remarks] = parts.children;
  show(title, [job.name, job.phase, job.actions], () => [
    h("h1", {}, job.name),
    phase(job.phase),
    actionButtons(`jobs/${job.name}`, job.name, job.actions),
  ]);
  show(progress, job, () => [
    bar(job),
    h(
      "div",
      { className: "title" },
      job.best && h("p", {}, `Best ${job.metric} `, h("a", { href: `#/${job.name}/${job.best.trial}` }, h("b", {}, job.best.value))),
      job.confirmed && h("p", {}, "Confirmed ", h("b", {}, job.confirmed)),
      quiet([job.done, job.counts, job.timing, job.method].join(" · ")),
    ),
    job.constraints ? quiet(`Constraints: ${job.constraints}`) : null,
  ]);
  show(remarks, job.remarks, (all) =>
    all.map(([label, text]) => h("p", { className: "warning" }, h("b", {}, `${label}: `), text)),
  );
}

function chips(view, trials) {
  const { query } = view;
  const chip = (label, pressed, onclick) => h("button", { ariaPressed: String(pressed), onclick }, label);
  const without = (list, item) => list.filter((each) => each !== item);
  return [
    ...trials.phases.map(([name, number]) => {
      const pressed = query.phases.includes(name);
      const phases = pressed ? without(query.phases, name) : [...query.phases, name];
      return chip([phase(name), ` ${count(number)}`], pressed, () => view.change({ phases }));
    }),
    ...query.where.map((test) => chip(`${test} ✕`, true, () => view.change({ where: without(query.where, test) }))),
    ...trials.axes
      .filter(([column]) => column in query.spans)
      .map(([column, label]) => chip(`part of ${label} ✕`, true, () => view.setSpan(column, null))),
    query.box && chip("box on the curves ✕", true, () => view.change({ box: null })),
  ];
}

function trialTable(view, { columns, rows, chosen, page, pageRows }) {
  const { sort, descending } = view.query;
  const heading = ([column, label]) =>
    h(
      "th",
      { ariaSort: column === sort ? (descending ? "descending" : "ascending") : null },
      h("button", { onclick: () => view.sort(column) }, label),
    );
  const row = (trial) =>
    h(
      "tr",
      { onclick: () => view.open(trial.name), onmouseenter: () => highlight(trial) },
      h(
        "td",
        {},
        h("a", { href: `#/${view.name}/${trial.name}` }, trial.name),
        trial.best && h("span", { className: "star", title: "The best trial" }, " ★"),
      ),
      h("td", {}, phase(trial.phase)),
      trial.cells.map((cell) => h("td", {}, cell)),
    );
  const first = page * pageRows;
  const turn = (label, to, disabled) => h("button", { disabled, onclick: () => view.change({ page: to }) }, label);
  const body = h("tbody", { onmouseleave: () => highlight(null) }, rows.map(row));
  return [
    h("div", { className: "scroll" }, h("table", {}, h("thead", {}, h("tr", {}, columns.map(heading))), body)),
    !rows.length && quiet("No trials to show."),
    chosen > pageRows &&
      h(
        "div",
        { className: "pages" },
        quiet(`${count(first + 1)} to ${count(first + rows.length)} of ${count(chosen)}`),
        turn("Previous", page - 1, page === 0),
        turn("Next", page + 1, first + pageRows >= chosen),
      ),
  ];
}
