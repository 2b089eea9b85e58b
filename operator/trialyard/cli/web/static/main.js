// The list of jobs, and which screen the address asks for: #/, #/JOB or #/JOB/TRIAL.
import { openJob } from "./job.js";
import { $, bar, h, phase, poll, quiet, refuse, show, table } from "./page.js";
import { openTrial } from "./trial.js";

function jobRow(job) {
  return [
    [h("a", { href: `#/${job.name}` }, h("b", {}, job.name)), quiet(job.method)],
    [phase(job.phase), quiet(job.age && `${job.age} old`)],
    [bar(job), quiet(job.done)],
    job.best ? [h("b", {}, job.best.value), quiet(job.metric)] : "-",
    [h("p", {}, job.counts), ...job.remarks.map(([label, text]) => h("p", {}, h("b", {}, `${label}: `), text))],
  ];
}

function openJobs() {
  const list = (jobs) =>
    jobs.length
      ? table(["Job", "Phase", "Progress", "Best", "Trials"], jobs.map(jobRow))
      : quiet("This namespace has no jobs yet. `trialyard run FILE` starts one, and it will show here.");
  return poll(() => "jobs", ({ jobs }) => show($("#jobs section"), jobs, list));
}

let screen, screenJob, panel;

function route() {
  const [, job = "", trial] = location.hash.split("/").map(encodeURIComponent);
  if (job !== screenJob) {
    screen?.stop();
    refuse("");
    $("#jobs").hidden = Boolean(job);
    $("#job").hidden = true;
    document.title = job ? `${job} · Trialyard` : "Trialyard";
    screenJob = job;
    screen = job ? openJob(job) : openJobs();
  }
  panel?.stop();
  $("#trial").hidden = !trial;
  panel = trial ? openTrial(job, trial) : null;
}

$("#refusal").onclick = () => refuse("");
addEventListener("keydown", (event) => event.key === "Escape" && panel && (location.hash = `#/${screenJob}`));
addEventListener("hashchange", route);
route();
