"""Report a trial's progress to Trialyard, and save checkpoints when it needs them."""

from trialyard_sdk._environment import announce
from trialyard_sdk._errors import TrialError
from trialyard_sdk._run import current, run
from trialyard_sdk._trial import Trial

__all__ = ["Trial", "TrialError", "current", "run"]

announce()
