"""What the SDK is told of a trial."""

from trialyard.api.status import Leaving, TrialPhase
from trialyard.manifests.launch import is_elastic
from trialyard.manifests.seeds import trial_seed
from trialyard.manifests.variables import identity_variables
from trialyard.model.trial import Trial
from trialyard.reporting.protocol import Action, Assignment, Goal


def action_for(leaving: Leaving | None) -> Action:
    if leaving is None:
        return "continue"
    no_use_for_checkpoint = leaving.told and (leaving.phase.ended or leaving.restart)
    return "stop" if no_use_for_checkpoint or leaving.phase is TrialPhase.FAILED else "pause"


def assignment_for(trial: Trial) -> Assignment:
    status, workload = trial.status, trial.workload
    objective, template, restored = workload.objective, workload.template, status.restored_from
    params, seed = status.params or {}, trial_seed(workload.seed, trial.index)
    assignment = Assignment(
        trial=trial.name,
        attempt=status.attempt,
        turn=status.cursor.turn,
        params=params,
        seed=seed,
        objective=objective and Goal.model_validate(objective, from_attributes=True),
        max_steps=workload.max_steps,
        start_step=trial.start_step,
        params_changed=trial.params_changed,
        best=status.peak.value if status.peak else None,
        decide_at=workload.scheduler.next_decision(trial),
        save_at_decision=workload.scheduler.needs_checkpoints,
        save_last=template.storage is not None and template.storage.keep != "none",
        elastic=is_elastic(workload.definition),
        variables=identity_variables(trial.name, status.attempt, params, seed),
    )
    if layout := workload.layout:
        assignment.restore = layout.relative(restored.path) if restored else None
        assignment.trial_dir = layout.trial_dir(trial.name)
        assignment.checkpoint_dir = layout.checkpoints(trial.name)
        assignment.log_file = layout.log_file(trial.name)
    return assignment
