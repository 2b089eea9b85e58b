"""How a value must be written, at each place of a shell script, to stay text.

It reads only syntax on which sh, bash, dash, ash and zsh agree. Past anything else no place is safe.
"""

import re
from contextlib import suppress
from dataclasses import dataclass
from enum import Enum, auto
from posixpath import basename

# Stands for a value in a script. No argument of a program can hold it.
MARK = "\0"
SHELLS = frozenset({"sh", "bash", "rbash", "dash", "zsh", "ash", "ksh", "mksh"})
# These read their arguments as shell syntax once more.
_EVALUATORS = frozenset({"eval", "let", "trap", "alias", "ssh", "su", "runuser", "watch", "parallel"})
_BEFORE_A_COMMAND = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|[!{]|if|then|elif|else|while|until|do|time|exec|command|env|sudo|timeout"
)
# zsh expands a leading `=`.
_PLAIN = re.compile(r"(?!=)[\w@%+=:,./\x80-\U0010ffff-]*")
_PARAMETER = r"""\$\{(?:[^{}'"`\\()]|\$\{\w+\}|"[^{}'"`\\()]*")*\}"""
_ARITHMETIC = r"""\((?:[^()'"`\\]|\([^()'"`\\]*\))*\)\)"""
_TOKEN = re.compile(
    rf"""(?P<expansion>{_PARAMETER}|\$\({_ARITHMETIC}|`(?:[^`\\]|\\[^\0])*`|\$\w+\0[\w\0]*)
    |(?P<unknown>[\\$]\0|\$[{{\[]|\$\(\(|`)
    |\\.|\$[$(']|<<<?|[<>]&|&>|.""",
    re.VERBOSE | re.DOTALL,
)
_HEREDOC = re.compile(r"""(-?)[ \t]*(?:(\w+)|'(\w+)'|"(\w+)"|\\(\w+))(?=[\s;&|<>)])""")
# Inside [[ ]], the operands of these tests are evaluated, whatever their quotes.
_NUMERIC_TEST = re.compile(r"\s-(?:eq|ne|lt|le|gt|ge|v)\s")
_LONGEST_WORD = 256


class Place(Enum):
    BARE = auto()
    SINGLE_QUOTES = auto()
    DOUBLE_QUOTES = auto()
    HEREDOC = auto()
    # A comment, or a here-document whose delimiter is quoted.
    VERBATIM_LINE = auto()
    UNSAFE = auto()


def is_plain(value: str) -> bool:
    return bool(_PLAIN.fullmatch(value))


def quote(value: str, place: Place) -> str | None:
    """None where there is no way."""
    if is_plain(value):
        return value
    match place:
        case Place.BARE:
            return f"'{quote(value, Place.SINGLE_QUOTES)}'"
        case Place.SINGLE_QUOTES:
            return value.replace("'", "'\\''")
        case Place.DOUBLE_QUOTES:
            return re.sub(r'[$`\\"]', r"\\\g<0>", value)
        case Place.HEREDOC if value.isprintable():
            return re.sub(r"[$`\\]", r"\\\g<0>", value)
        case Place.VERBATIM_LINE if value.isprintable():
            return value
    return None


def places_in(script: str) -> list[Place]:
    """One for each MARK."""
    reader = _Reader(script)
    with suppress(_NotUnderstood):
        reader.read()
    return reader.places + [Place.UNSAFE] * (script.count(MARK) - len(reader.places))


class _NotUnderstood(Exception):
    pass


@dataclass(slots=True)
class _Command:
    """What has been read of one simple command."""

    # Its output becomes a word that is evaluated.
    feeds_evaluator: bool = False
    word: str = ""
    in_double_quotes: bool = False
    named: bool = False
    runs_shell: bool = False
    evaluates: bool = False

    @property
    def unsafe(self) -> bool:
        in_subscript = not self.named and bool(re.fullmatch(r"\w+\[[^\]]*", self.word))
        return self.feeds_evaluator or self.evaluates or in_subscript

    def add(self, text: str) -> None:
        self.word = (self.word + text)[-_LONGEST_WORD:]

    def end_word(self) -> str:
        word, self.word = self.word, ""
        name = basename(word).strip("'\"")
        if word and not self.named and not _BEFORE_A_COMMAND.fullmatch(word):
            self.named, self.evaluates = True, name in _EVALUATORS
        self.evaluates |= self.runs_shell and bool(re.fullmatch(r"-[a-zA-Z]*c[a-zA-Z]*", word))
        self.runs_shell |= name in SHELLS
        return word


class _Reader:
    def __init__(self, script: str) -> None:
        self.places: list[Place] = []
        self._script = script
        self._at = 0
        # Each `$(` opens another.
        self._commands = [_Command()]
        # Those that begin on the next line: a pattern for the last line of each, and how its body is read.
        self._heredocs: list[tuple[str, Place]] = []
        self._numeric_test_ends = 0

    def read(self) -> None:
        while self._at < len(self._script):
            found, command = self._take(_TOKEN), self._commands[-1]
            token = found[0]
            if found["unknown"]:
                raise _NotUnderstood
            if found["expansion"]:
                self._note(token, Place.UNSAFE)
            elif token == "$(":
                command.add(token)
                self._commands.append(_Command(command.unsafe))
            elif token == '"' or command.in_double_quotes:
                self._note(token, Place.DOUBLE_QUOTES)
                command.in_double_quotes ^= token == '"'
            else:
                self._read_unquoted(token, command)

    def _read_unquoted(self, token: str, command: _Command) -> None:
        if token == "'":
            self._note(self._take("[^']*'")[0], Place.SINGLE_QUOTES)
        elif token == "$'":  # Shells differ on whether `\'` ends it.
            self._note(self._take(r"(?:[^'\\]|\\[^'\0])*'")[0], Place.UNSAFE)
        elif token == "#" and not command.word:
            self.places += [Place.VERBATIM_LINE] * self._take("[^\n]*")[0].count(MARK)
        elif token == "(" and self._script.startswith("(", self._at):
            self._note(self._take(_ARITHMETIC)[0], Place.UNSAFE)
        elif token[0] in " \t\n;&|()<>":
            self._end_word(command)
            self._read_separator(token, command)
        elif token != "\\\n":
            self._note(token, Place.BARE)

    def _end_word(self, command: _Command) -> None:
        word = command.end_word()
        if word == "case" and len(self._commands) > 1:  # Its `)` would seem to close the `$(`.
            raise _NotUnderstood
        if word == "[[":
            end = (self._script + " ]]").index(" ]]", self._at - 1)
            if _NUMERIC_TEST.search(self._script, self._at - 1, end):
                self._numeric_test_ends = end

    def _read_separator(self, token: str, command: _Command) -> None:
        nested = len(self._commands) > 1
        if token == "<<<":
            command.evaluates |= command.runs_shell
        elif token == "<<":
            tabs, bare, *quoted = self._take(_HEREDOC).groups("")
            place = Place.HEREDOC if bare else Place.VERBATIM_LINE
            last_line = "\t*" * bool(tabs) + bare + "".join(quoted)
            self._heredocs.append((last_line, Place.UNSAFE if nested else place))
        elif token == "(" and nested:
            self._commands.append(_Command(command.unsafe))
        elif token == ")" and nested:
            self._commands.pop()
        elif token in "\n;&|()":
            if command.runs_shell or command.evaluates:
                self._heredocs = [(last_line, Place.UNSAFE) for last_line, _ in self._heredocs]
            self._commands[-1] = _Command(command.feeds_evaluator)
            while token == "\n" and self._heredocs:
                self._read_heredoc(*self._heredocs.pop(0))

    def _read_heredoc(self, last_line: str, place: Place) -> None:
        body = self._take(rf"(?ms)(.*?)(?:^{last_line}$|\Z)")[1]
        if place is not Place.VERBATIM_LINE and body.endswith("\\\n"):
            raise _NotUnderstood
        for found in _TOKEN.finditer(body):
            if place is Place.HEREDOC and (found["unknown"] or found[0] == "$("):
                place = Place.UNSAFE
            expanded = place is Place.HEREDOC and found["expansion"]
            self.places += [Place.UNSAFE if expanded else place] * found[0].count(MARK)

    def _note(self, text: str, place: Place) -> None:
        command = self._commands[-1]
        if MARK in text:
            unsafe = command.unsafe or self._at <= self._numeric_test_ends
            self.places += [Place.UNSAFE if unsafe else place] * text.count(MARK)
        command.add(text)

    def _take(self, pattern: str | re.Pattern[str]) -> re.Match[str]:
        if not (found := re.compile(pattern).match(self._script, self._at)):
            raise _NotUnderstood
        self._at = found.end()
        return found
