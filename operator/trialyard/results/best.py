"""The best trial, and what it takes to run it again."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass

from trialyard.api.base import Json, Params
from trialyard.api.placeholders import parameters_named
from trialyard.api.status import Best, Member
from trialyard.manifests.expansion import expand
from trialyard.manifests.launch import Launch
from trialyard.manifests.pods import trial_pod
from trialyard.manifests.seeds import job_seed, trial_seed
from trialyard.manifests.workload import Workload
from trialyard.results.analysis.lineage import Schedule, schedule_of
from trialyard.results.job import Job, Trial, number_in
from trialyard.tuning.search.space import restore_types


@dataclass(frozen=True, slots=True)
class Program:
    """What one bundle ran, with the values filled in."""

    bundle: str
    image: str
    env: dict[str, str]
    words: list[str]
    remark: str

    @property
    def line(self) -> str:
        assigned = [f"{name}={value}" for name, value in self.env.items()]
        if all(name.isidentifier() for name in self.env):
            return " ".join(
                [*(f"{name}={_quoted(value)}" for name, value in self.env.items()), *map(_quoted, self.words)]
            )
        return " ".join(map(_quoted, ["env", *assigned, *self.words]))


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


def best_trial_of(job: Job, trials: Sequence[Trial]) -> BestTrial | None:
    """`trials` holds the best one unless it was deleted, and under PBT all the others."""
    best, template = job.status.best, job.spec.trial_template
    if best is None:
        return None
    by_name = {trial.name: trial for trial in trials}
    trial = by_name.get(best.trial)
    params = restore_types(job.spec.parameters, best.params)
    workload = Workload("TuningJob", job.namespace, job.name, job.uid, job.status.id or job.uid, template)
    members = [Member(name=best.trial, bundle=index, node="") for index in range(len(template.bundles))]
    seed = trial_seed(job_seed(job.spec, job.uid), number_in(best.trial))
    launch = Launch(workload, best.trial, "", 1, params, seed, members)
    return BestTrial(
        best,
        params,
        template.storage.claim_name if template.storage else None,
        [_program(job, launch, member, sdk=trial is None or trial.status.sdk) for member in members],
        schedule_of(trial, by_name) if trial and job.spec.scheduler.pbt else None,
    )


def _program(job: Job, launch: Launch, member: Member, *, sdk: bool) -> Program:
    template = job.spec.trial_template
    container = trial_pod(launch, member)["spec"]["containers"][0]
    values: dict[str, str] = {}
    for variable in container["env"]:
        if "value" in variable:
            values[variable["name"]] = expand(variable["value"], values)
    declared = [*template.env, *template.bundles[member.bundle].env]
    # A program whose arguments name no parameter can only have read them from the variable.
    ours = ["TRIALYARD_PARAMS"] if sdk or not parameters_named(template.model_dump_json()) else []
    words = [expand(word, values) for field in ("command", "args") for word in container.get(field, ())]
    ours += [name for name in values if name.startswith("TRIALYARD_") and any(name in word for word in words)]
    wanted = [*ours, "TRIALYARD_SEED", *(variable.name for variable in declared)]

    bundle, image = template.bundle_name(member.bundle), container.get("image", "")
    remark = "To train with its last parameters" if job.spec.scheduler.pbt else "To repeat it"
    if len(template.bundles) > 1:
        remark += f", bundle {bundle}"
    remark += f", in image {image}"
    if "command" not in container:
        remark += ", after the image's own entrypoint"
    if secret := [variable.name for variable in declared if variable.value_from]:
        remark += f", with {', '.join(secret)} set"
    return Program(bundle, image, {name: values[name] for name in wanted if name in values}, words, remark)


def best_json(job: Job, winner: BestTrial) -> Json:
    answer = winner.best.to_json() | {"metric": job.metric, "params": winner.params, "claim": winner.claim}
    answer["programs"] = [
        {
            "bundle": each.bundle,
            "image": each.image,
            "env": each.env,
            "command": each.words,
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
