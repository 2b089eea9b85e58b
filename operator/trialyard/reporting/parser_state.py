"""What a parser has learned of a log, and needs to go on in the middle of it."""

from dataclasses import dataclass, field

from pydantic import TypeAdapter, ValidationError

from trialyard.api.status import Step
from trialyard.reporting.line_kinds import Kind


@dataclass(slots=True)
class ParserState:
    step_name: str | None = None
    step_on_earlier_line: bool = False
    step_offset: Step = 0
    """What is added to a printed step."""
    counting: bool = False
    labels: list[str | None] = field(default_factory=list)
    """Those of the lines that were counted as the last step."""
    kind: Kind | None = None
    """The last report's, as are `value`, `batches_done` and `provisional`."""
    value: float | None = None
    batches_done: int | None = None
    best: float | None = None
    provisional: bool = False
    past_first_step: bool = False
    unlabelled_is_training: bool = False
    under_validation: bool = False
    columns: list[str] | None = None
    further: list[str] = field(default_factory=list)
    """The metrics of `constraints` and `others` that the last report has a value of."""

    def dump(self) -> str:
        return _JSON.dump_json(self, exclude_defaults=True).decode()

    @staticmethod
    def load(text: str | None) -> "ParserState":
        try:
            return _JSON.validate_json(text) if text else ParserState()
        except ValidationError:  # Another version wrote it.
            return ParserState()


_JSON = TypeAdapter(ParserState)
