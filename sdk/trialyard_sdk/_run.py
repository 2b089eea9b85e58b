"""The two ways to take a trial: `run`, which owns the process, and `current`."""

from __future__ import annotations

import atexit
import os
import sys
from collections.abc import Callable, Mapping
from typing import Any, Protocol

from trialyard_sdk._environment import Role, assignment_from_variables, claim_role, step_variable
from trialyard_sdk._errors import SKIPPED, Skip, TrialError, describe, warn
from trialyard_sdk._local import ChildReporter, PrintingReporter
from trialyard_sdk._sigterm import Terminated
from trialyard_sdk._trial import Trial

# Where `steps()` ends outside a cluster, unless `max_steps` says otherwise.
_LOCAL_STEPS = 10


class Session(Protocol):
    """A rank's tie to its trial, for the life of the process."""

    @property
    def interrupted(self) -> bool: ...

    def first(self, train: Callable[[Trial], object] | None) -> bool:
        """Waits for the first assignment. False if there is none."""

    def trial(self, defaults: Mapping[str, Any] | None) -> Trial:
        """Starts on the assignment."""

    def finish(self, error: TrialError | None, reusable: bool) -> bool:
        """Ends it. True if another has come."""

    def close(self) -> None: ...

    def release(self) -> None:
        """Lets go of what a forked child inherited."""


_session: Session | None = None
_trial: Trial | None = None


def run(
    train: Callable[[Trial], object],
    defaults: Mapping[str, Any] | None = None,
    *,
    max_steps: int | None = None,
) -> None:
    """Calls `train` for this pod's trial, and again for each further one that the pod is given.

    `defaults` stand in for the parameters that the job does not set. Outside a cluster `train` runs
    once with them, its reports are printed, and `max_steps` stands in for the job's `maxSteps`.
    """
    global _trial
    if _session is not None:
        raise TrialError("this process has taken its trial already: call run once, and before current")
    role = claim_role()
    if role is Role.CHILD:
        raise TrialError("run was called in a child process: put it under `if __name__ == '__main__':`")
    if role is Role.LOCAL:
        _trial = _detached_trial(role, defaults, max_steps)
        train(_trial)
        return
    try:
        session = _open(role)
        try:
            _serve(session, train, defaults)
        finally:
            session.close()
    except TrialError as error:
        warn(str(error))
        raise SystemExit(1) from None


def current(defaults: Mapping[str, Any] | None = None, *, max_steps: int | None = None) -> Trial:
    """This process's trial, for a framework that owns the loop. It ends when the process does.

    Every call returns the same trial, so the arguments, which are those of `run`, count the first time.
    """
    global _trial
    if _trial is not None:
        return _trial
    role = claim_role()
    if role in (Role.LOCAL, Role.CHILD):
        _trial = _detached_trial(role, defaults, max_steps)
        return _trial
    session = _open(role)
    atexit.register(_finish_at_exit, session)
    if not session.first(None):
        raise SystemExit(0)
    _trial = session.trial(defaults)
    return _trial


def _detached_trial(role: Role, defaults: Mapping[str, Any] | None, max_steps: int | None) -> Trial:
    assignment = assignment_from_variables()
    if role is Role.CHILD:
        return Trial(assignment, ChildReporter(), defaults)
    # `trialyard best` sets these two, so that a run repeats a trial of the job.
    of_job, until = step_variable("MAX_STEPS"), step_variable("UNTIL_STEP")
    if of_job or until:
        max_steps = int(of_job) if of_job else None
    trial = Trial(assignment._replace(max_steps=max_steps), PrintingReporter(), defaults, _LOCAL_STEPS)
    if until:
        trial._loop_steps = trial._last_step = until
    return trial


def _open(role: Role) -> Session:
    global _session
    # Imported here, so that importing the SDK costs a program outside a cluster no HTTP or TLS.
    from trialyard_sdk._other_rank import OtherRank
    from trialyard_sdk._rank_zero import RankZero

    session: Session = RankZero() if role is Role.RANK_ZERO else OtherRank()
    _session = session
    os.register_at_fork(after_in_child=_become_child)
    return session


def _become_child() -> None:
    """A forked child, such as a data loader's worker, is no rank and must die on SIGTERM."""
    global _session
    if _session is not None:
        _session.release()
        _session = None
    if _trial is not None:
        _trial._reporter = ChildReporter()


def _serve(session: Session, train: Callable[[Trial], object], defaults: Mapping[str, Any] | None) -> None:
    global _trial
    assigned = session.first(train)
    while assigned:
        _trial, raised = None, None
        try:
            _trial = session.trial(defaults)
            train(_trial)
        except BaseException as error:
            if _session is not session:
                raise  # A forked child on its way out.
            raised = error
            if not isinstance(error, SystemExit):
                sys.excepthook(type(error), error, error.__traceback__)
        failure = _end_trial(raised)
        assigned = session.finish(failure, reusable=raised is None or isinstance(raised, Skip))
        if failure and failure.reason != SKIPPED and not session.interrupted:
            raise raised if isinstance(raised, SystemExit) and raised.code else SystemExit(1)
    if session.interrupted:
        raise Terminated


def _end_trial(raised: BaseException | None) -> TrialError | None:
    """Saves its last step if it went well. Returns why it failed, if it did."""
    failed = raised is not None and not (isinstance(raised, SystemExit) and not raised.code)
    if _trial is not None:
        if failed:
            _trial._save = None
        _trial._save_last()
        if _trial._failure:
            return _trial._failure
    return describe(raised) if raised is not None and failed else None


def _finish_at_exit(session: Session) -> None:
    if _session is not session:
        return
    try:
        # The interpreter leaves an exception that ended the program in `sys.last_value`.
        session.finish(_end_trial(getattr(sys, "last_value", None)), reusable=False)
    except TrialError as error:
        warn(str(error))
    finally:
        session.close()
