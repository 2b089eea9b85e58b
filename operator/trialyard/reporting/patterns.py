"""Finding the objective and its step with `objective.pattern`."""

import re2

from trialyard.reporting.matchers import Match
from trialyard.reporting.numbers import UnclearNumber, is_percent, read_number, read_step
from trialyard.reporting.steps import PrintedStep

# RE2's time is linear in the text times the compiled pattern, so both are bounded.
_PATTERN_MEMORY = 2 * 1024 * 1024
_PATTERN_INSTRUCTIONS = 2000
_PATTERN_WORK = 4 * 1024 * 1024


class PatternError(ValueError):
    """`objective.pattern` cannot be used; the message is for the user."""

    def __init__(self, cause: str) -> None:
        super().__init__(f"objective.pattern {cause}")
        self.cause = cause


class PatternMatcher:
    """Finds the first match of the user's RE2 pattern."""

    def __init__(self, pattern: str) -> None:
        options = re2.Options()
        options.max_mem = _PATTERN_MEMORY
        options.log_errors = False
        try:
            self._pattern = re2.compile(pattern.encode(errors="replace"), options)
        except re2.error as error:
            cause = error.args[0].decode(errors="replace")
            raise PatternError(f"is not valid RE2: {cause}") from None
        groups = self._pattern.groupindex
        if b"value" not in groups:
            raise PatternError(r"needs a group named value, as in score (?P<value>\S+)")
        size = self._pattern.programsize
        if size > _PATTERN_INSTRUCTIONS:
            raise PatternError(
                f"compiles to {size} RE2 instructions, and the limit is "
                f"{_PATTERN_INSTRUCTIONS}; write + or * in place of large counts such as {{500}}"
            )
        self._value_group: int = groups[b"value"]
        self._step_group: int | None = groups.get(b"step")
        self._reach: int = _PATTERN_WORK // size

    def match(self, text: str) -> Match | None:
        data = text.encode(errors="replace")
        if len(data) > self._reach:
            raise UnclearNumber(f"objective.pattern is too large to search lines over {self._reach} bytes")
        found = self._pattern.search(data)
        if found is None or found[self._value_group] is None:
            return None
        printed = found[self._value_group].decode(errors="replace")
        number = read_number(printed)
        if number is None:
            raise UnclearNumber("the pattern's group named value holds no number")
        end = found.end(self._value_group)
        percent = is_percent(printed + data[end : end + 2].decode(errors="replace"), number[1])
        group = found[self._step_group] if self._step_group else None
        step = None if group is None else read_step(group.decode(errors="replace"))
        return Match(number[0], percent, None if step is None else PrintedStep(step, "pattern"))
