// One trial, in a panel over its job.
import { $, actionButtons, h, phase, poll, quiet, show, table } from "./page.js";

export function openTrial(job, name) {
  const path = `jobs/${job}/trials/${name}`;
  const close = () => h("button", { onclick: () => (location.hash = `#/${job}`), ariaLabel: "Close" }, "✕");
  const title = (...more) => h("div", { className: "title" }, h("h2", {}, name), more);
  const part = (heading, rows, headings) =>
    rows.length > 0 && h("div", {}, h("h3", {}, heading), table(headings, rows, headings ? "" : "pairs"));
  const link = (trial) => h("a", { href: `#/${job}/${trial}` }, trial);

  const details = (trial) => [
    title(phase(trial.phase), actionButtons(path, name, trial.actions, close())),
    trial.message && h("pre", {}, trial.message),
    part("Result", trial.facts),
    part("Parameters", trial.params),
    part(
      "Lineage of its weights",
      trial.lineage.map(([steps, member, params]) => [steps, link(member), params]),
      ["Steps", "Trained by", "With"],
    ),
    part("Attempts", trial.attempts, ["Attempt", "Nodes", "Ended as"]),
  ];
  const instead = (text) => show($("#details"), [name, text], () => [title(actionButtons(path, name, [], close())), quiet(text)]);

  function showLog(text) {
    const log = $("#log");
    const atEnd = log.scrollTop + log.clientHeight >= log.scrollHeight - 4;
    show(log, text, () => text);
    if (atEnd) log.scrollTop = log.scrollHeight;
  }

  instead("Loading…");
  showLog("Loading…");
  const polls = [
    poll(() => path, (trial) => show($("#details"), trial, details), { failed: (error) => (instead(error.message), true) }),
    poll(() => `${path}/log`, ({ log }) => showLog(log || "It has no output to show."), {
      seconds: 2,
      failed: (error) => (showLog(error.message), true),
    }),
  ];
  return { stop: () => polls.forEach((each) => each.stop()) };
}
