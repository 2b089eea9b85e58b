"""The best trial, and what it takes to run it again."""

import re
import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api.base import Json, Params
from trialyard.api.placeholders import parameters_named
from trialyard.api.status import Best, Member
from trialyard.manifests.definition import Definition
from trialyard.manifests.expansion import expand
from trialyard.manifests.files import filled
from trialyard.manifests.launch import Launch
from trialyard.manifests.pods import trial_pod
from trialyard.manifests.seeds import seed_in_job
from trialyard.results.analysis.lineage import Schedule, Segment, schedule_of
from trialyard.results.analysis.ranges import range_advice
from trialyard.results.env_values import declared_env, is_literal
from trialyard.results.job import Job, Trial, number_in
from trialyard.results.winner import earlier_best, within_noise

# Stands for the value of a variable that the reader has to set. No argument can hold a NUL.
_UNKNOWN = re.compile("\0([^\0]*)\0")


@dataclass(frozen=True, slots=True)
class Program:
    """What one bundle ran. A variable of None is named without its value."""

    bundle: str
    image: str
    env: dict[str, str | None]
    words: list[str]
    remark: str

    @property
    def line(self) -> str:
        env = {name: value for name, value in self.env.items() if value is not None}
        if all(name.isidentifier() for name in env):
            start = [f"{name}={_shell_word(value)}" for name, value in env.items()]
        else:
            start = ["env", *(_shell_word(f"{name}={value}") for name, value in env.items())]
        return " ".join([*start, *map(_shell_word, self.words)])


def _shell_word(word: str) -> str:
    def reference(name: str) -> str:
        plain = name.isascii() and name.isidentifier()
        return f'"${{{name}}}"' if plain else f'"$(printenv {_quoted(name)})"'

    parts = enumerate(_UNKNOWN.split(word))
    return "".join(reference(part) if index % 2 else _quoted(part) for index, part in parts if part) or "''"


def _quoted(word: str) -> str:
    """Control characters go in `$'...'`, so that the line is both safe to print and right to paste."""
    if word.replace("\n", "").isprintable():
        return shlex.quote(word)
    return (
        "$'"
        + "".join(chr(b) if 32 <= b < 127 and b not in b"\\'" else f"\\x{b:02x}" for b in word.encode())
        + "'"
    )


@dataclass(frozen=True, slots=True)
class BestTrial:
    best: Best
    params: Params
    claim: str | None
    programs: list[Program]
    schedule: Schedule | None
    advice: list[str]


def best_trial_of(job: Job, trials: Sequence[Trial], *, env_values: bool = False) -> BestTrial | None:
    """`trials` need be whole only under PBT. `env_values` is for the user's own terminal."""
    best, template = job.status.best, job.spec.trial_template
    if best is None:
        return None
    if template.storage and template.storage.keep == "none":
        best = best.model_copy(update={"checkpoint": None})
    by_name = {trial.name: trial for trial in trials}
    trial = by_name.get(best.trial)
    params = job.ordered(best.params)
    workload = Definition("TuningJob", job.namespace, job.name, job.uid, job.id, template)
    members = [Member(name=best.trial, bundle=index, node="") for index in range(len(template.bundles))]
    seed = seed_in_job(job.spec, job.id, number_in(best.trial))
    launch = Launch(workload, best.trial, "", 1, params, seed, members, until_step=best.step or None)
    sdk = trial is None or trial.status.sdk
    schedule = schedule_of(trial, by_name) if trial and job.spec.scheduler.pbt else _saved_schedule(job)
    return BestTrial(
        best,
        params,
        template.storage.claim_name if template.storage else None,
        [_program(job, launch, member, sdk=sdk, env_values=env_values) for member in members],
        schedule,
        range_advice(job, trials),
    )


def _saved_schedule(job: Job) -> Schedule | None:
    saved = job.saved_best or {}
    segments = [
        Segment(each["trial"], each["afterStep"], each["untilStep"], each["params"])
        for each in saved.get("schedule", ())
    ]
    return Schedule(segments, saved["scheduleComplete"]) if segments else None


def _program(job: Job, launch: Launch, member: Member, *, sdk: bool, env_values: bool) -> Program:
    template = job.spec.trial_template
    container = trial_pod(launch, member)["spec"]["containers"][0]
    declared = {str(variable.get("name")): variable for variable in declared_env(template, [member.bundle])}
    unknown = [
        name
        for name, each in declared.items()
        if "valueFrom" in each or (is_literal(each) and not env_values)
    ]
    values = {"TRIALYARD_MAX_STEPS": str(job.spec.max_steps)} if job.spec.max_steps else {}
    if job.spec.objective.source:
        values["TRIALYARD_OUTPUT_DIR"] = "output"
    for variable in container["env"]:
        if (name := variable["name"]) in unknown:
            values[name] = f"\0{name}\0"
        elif "value" in variable:
            values[name] = expand(variable["value"], values)
    words = [expand(word, values) for field in ("command", "args") for word in container.get(field, ())]
    # A program whose arguments name no parameter can only have read them from the variable.
    in_arguments = template.pass_params or parameters_named(template.model_dump_json())
    ours = ["TRIALYARD_PARAMS"] if sdk or not in_arguments else []
    if sdk:
        # Outside a cluster the SDK knows neither the job's maxSteps nor where this trial got its value.
        ours.append("TRIALYARD_MAX_STEPS")
        ours += ["TRIALYARD_UNTIL_STEP"] if launch.until_step != job.spec.max_steps else []
    ours += [name for name in values if name.startswith("TRIALYARD_") and any(name in word for word in words)]
    wanted = [name for name in (*ours, "TRIALYARD_SEED", *declared) if name in values]

    bundle, image = template.bundle_name(member.bundle), container.get("image", "")
    pbt = job.spec.scheduler.pbt or _saved_schedule(job)
    remark = "To train with its last parameters" if pbt else "To repeat it"
    if len(template.bundles) > 1:
        remark += f", bundle {bundle}"
    remark += f", in image {image}"
    if "command" not in container:
        remark += ", after the image's own entrypoint"
    if code := template.code:
        remark += ", in the folder that was shipped" + (f" (commit {code.commit})" if code.commit else "")
    if template.files:
        remark += ", with the files that `best -o json` holds"
    if to_set := [name for name in unknown if name in values]:
        remark += f", with {', '.join(to_set)} set"
    return Program(bundle, image, {n: None if n in unknown else values[n] for n in wanted}, words, remark)


def best_json(job: Job, winner: BestTrial) -> Json:
    def with_names(text: str | None) -> str | None:
        return text and _UNKNOWN.sub(r"$(\1)", text)

    answer = winner.best.to_json() | {"metric": job.metric, "params": winner.params, "claim": winner.claim}
    answer["warnings"] = [each.to_json() for each in job.warnings]
    answer["advice"] = winner.advice
    if job.status.front is not None:
        answer["front"] = [each.to_json() for each in job.status.front]
    if winner.best.confirmed:
        second = within_noise(job)
        answer["withinNoise"] = second and second.to_json()
    if earlier := earlier_best(job):
        answer["betterEarlier"] = {"job": earlier[0], **earlier[1].to_json()}
    if files := job.spec.trial_template.files:
        answer["files"] = {path: filled(text, winner.params) for path, text in files.items()}
    answer["programs"] = [
        {
            "bundle": each.bundle,
            "image": each.image,
            "env": {name: with_names(value) for name, value in each.env.items()},
            "command": [with_names(word) for word in each.words],
            "line": each.line,
        }
        for each in winner.programs
    ]
    if schedule := winner.schedule:
        answer["scheduleComplete"] = schedule.complete
        answer["schedule"] = [
            {
                "afterStep": each.start,
                "untilStep": each.end,
                "trial": each.trial,
                "params": job.ordered(each.params),
            }
            for each in schedule.segments
        ]
    return answer
