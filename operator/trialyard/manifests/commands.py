"""A trial's command and args with its parameters' values, which stay text even in a shell's script."""

import re
import shlex
from collections.abc import Iterator, Mapping, Sequence
from itertools import count, filterfalse, pairwise, zip_longest
from posixpath import basename
from typing import NamedTuple

from trialyard.api.base import Params, Value
from trialyard.api.fields import is_number
from trialyard.api.placeholders import PLACEHOLDER, format_value, parameters_named, substitute
from trialyard.api.problems import dotted
from trialyard.api.rules import FieldPath, Violation
from trialyard.api.trialgroup import TrialGroupSpec, TrialTemplate
from trialyard.api.tuningjob import TuningJobSpec
from trialyard.manifests.arguments import option_of, own_word, passed, why_not_passed
from trialyard.manifests.definition import trial_container
from trialyard.manifests.expansion import expand
from trialyard.manifests.shell_quoting import MARK, SHELLS, Place, is_plain, places_in, quote
from trialyard.manifests.sidecar import source_problems

# These hand the argument of their `-c` to a shell.
_SHELL_STARTERS = frozenset({"su", "runuser", "flock", "script"})
_C_FLAG = re.compile(r"-[a-zA-Z]*c[a-zA-Z]*")
_WANDB_MACRO = re.compile(r"\$\{(args\w*|program|interpreter|env)\}")
_ALL_ARGUMENTS = re.compile(r"\$\{?[@*1]")
_LABELLED_MARK = re.compile(f"{MARK}([^{MARK}]*){MARK}")

# By parameter, values that it may take which hold shell syntax.
_Risky = Mapping[str, Sequence[str]]


class BadCommand(ValueError):
    def __init__(self, path: FieldPath, message: str) -> None:
        self.path, self.message = path, message
        super().__init__(f"{dotted(path)}: {message}")


class UnsafeValue(BadCommand):
    def __init__(self, path: FieldPath, name: str, value: str) -> None:
        super().__init__(
            path,
            f"the value {value[:80]!r} of {name} holds shell syntax, and cannot be kept as text at this "
            f'place in the script; set a variable to ${{params.{name}}} in `env`, and write "$VARIABLE" here',
        )


class _Word(NamedTuple):
    field: str
    # None in podTemplate, where no placeholder is replaced.
    path: FieldPath | None
    text: str


def check_commands(spec: TuningJobSpec | TrialGroupSpec) -> None:
    """Raises BadCommand, with a path from `spec` on, if some trial's values would not arrive as they are."""
    at: FieldPath
    template: TrialTemplate
    values: Mapping[str, Sequence[Value]]
    if isinstance(spec, TuningJobSpec):
        at, template = ("spec", "trialTemplate"), spec.trial_template
        values = {parameter.name: parameter.values or () for parameter in spec.parameters}
        for problem in source_problems(spec):
            raise BadCommand(*problem)
    else:
        at, template, values = ("spec",), spec, {name: [value] for name, value in spec.params.items()}
    if style := template.pass_params:
        for name, value in ((name, value) for name, each in values.items() for value in each):
            if cause := why_not_passed(style, value):
                raise BadCommand((*at, "passParams"), f"cannot pass a value of {name}: {cause}")
    risky = _risky(values)
    for bundle in range(len(template.bundles)):
        words = _words(template, bundle, at)
        for word in words:
            if _WANDB_MACRO.fullmatch(word.text):
                advice = "remove it, and set `passParams: flags` or `hydra` to append the parameters"
                raise BadCommand(word.path or at, f"{word.text} is W&B's, and is not replaced here; {advice}")
        carriers = _carriers(template, bundle, risky) if risky else {}
        for index, is_certain in _scripts([word.text for word in words]):
            if risky:
                _places(words[index], is_certain, carriers, risky)
            if (
                is_certain
                and _passes_params(template, bundle)
                and not _ALL_ARGUMENTS.search(words[index].text)
            ):
                advice = 'write "$@" in it where they belong'
                raise BadCommand(
                    words[index].path or at, f"passParams cannot reach into this script; {advice}"
                )


def dangling_options(spec: TuningJobSpec) -> Iterator[Violation]:
    """Where an inactive parameter leaves behind what may be its option, or may be a switch."""
    conditional = {parameter.name for parameter in spec.parameters if parameter.when}
    for bundle in range(len(spec.trial_template.bundles)) if conditional else ():
        for option, word in pairwise(_words(spec.trial_template, bundle, ("spec", "trialTemplate"))):
            name, belongs = option_of(option.text, word.text) or ("", True)
            if word.path and name in conditional and not belongs:
                said = f"while {name} is inactive, {option.text} is passed with nothing after it"
                yield word.path, f"{said}; if that is its value, write {option.text}={word.text}"


def command_and_args(template: TrialTemplate, bundle: int, params: Params) -> dict[str, list[str]]:
    """The container's fields, less those that are left to podTemplate or the image."""
    risky = _risky({name: [value] for name, value in params.items()})
    filled = list(_filled(_words(template, bundle, ()), params))
    words, texts = [word for word, _ in filled], [text for _, text in filled]
    carriers = _carriers(template, bundle, risky) if risky else {}
    for index, is_certain in _scripts([word.text for word in words]) if risky else ():
        try:
            places = _places(words[index], is_certain, carriers, risky)
            texts[index] = _quoted(words[index].text, places, params) if words[index].path else texts[index]
        except UnsafeValue as error:  # Only in a job that began before `check_commands` could refuse it.
            texts[index] = f"printf '%s\\n' {shlex.quote(str(error))} >&2; exit 2".replace("$", "$$")
    fields: dict[str, list[str]] = {field: [] for field, _ in _sources(template, bundle)}
    for word, text in zip(words, texts, strict=True):
        if word.path:
            fields[word.field].append(text)
    if template.pass_params and _passes_params(template, bundle):
        args = [text for word, text in zip(words, texts, strict=True) if word.field == "args"]
        if any(index == len(words) - 1 for index, _ in _scripts([word.text for word in words])):
            args.append("sh")  # The script's $0.
        fields["args"] = args + [each.replace("$", "$$") for each in passed(template.pass_params, params)]
    return fields


def _passes_params(template: TrialTemplate, bundle: int) -> bool:
    return bool(template.pass_params) and not template.bundles[bundle].service


def _filled(words: Sequence[_Word], params: Params) -> Iterator[tuple[_Word, str]]:
    """Less those that name an inactive parameter, and their options."""
    for word, following in zip_longest(words, words[1:]):
        name, belongs = (following and following.path and option_of(word.text, following.text)) or ("", False)
        alone = PLACEHOLDER.fullmatch(word.text)
        values = {alone[1]: own_word(params[alone[1]])} if alone and alone[1] in params else params
        text = substitute(word.text, values) if word.path else word.text
        if text is not None and not (belongs and name not in params):
            yield word, text


def _risky(values: Mapping[str, Sequence[Value]]) -> _Risky:
    """One value of each kind stands for the rest, since a job may have thousands."""
    risky: dict[str, dict[tuple[bool, ...], str]] = {}
    for name, each in values.items():
        for text in filterfalse(is_plain, (format_value(value) for value in each if not is_number(value))):
            kind = (text.isprintable(), *(character in text for character in "'\"$`\\"))
            risky.setdefault(name, {}).setdefault(kind, text)
    return {name: list(kinds.values()) for name, kinds in risky.items()}


def _sources(template: TrialTemplate, bundle: int) -> Iterator[tuple[str, list[_Word]]]:
    own = template.bundles[bundle]
    # As on a container, a command of the bundle's own does not take the inherited arguments.
    inherits = {"command": not own.command, "args": own.args is None and not own.command}
    for field, inherited in inherits.items():
        at: FieldPath = (field,) if inherited else ("bundles", bundle, field)
        if (texts := getattr(template if inherited else own, field)) is not None:
            yield field, [_Word(field, (*at, index), text) for index, text in enumerate(texts)]


def _words(template: TrialTemplate, bundle: int, at: FieldPath) -> list[_Word]:
    sources, given = dict(_sources(template, bundle)), trial_container(template)
    words = []
    for field in ("command", "args"):
        if field in sources:
            words += [word._replace(path=(*at, *(word.path or ()))) for word in sources[field]]
        elif isinstance(texts := given.get(field), list):
            words += [_Word(field, None, str(text)) for text in texts]
    return words


def _scripts(words: Sequence[str]) -> Iterator[tuple[int, bool]]:
    """The position of each word that a shell runs, and False if it is only likely that one does."""
    if words[1:] and _C_FLAG.fullmatch(words[0]) and " " in words[1]:
        yield 1, False  # It depends on the image's entrypoint.
    in_options = has_c = has_starter = False
    operands = 0
    for index, word in enumerate(words):
        if in_options and operands:
            operands -= 1
        elif in_options and re.fullmatch(r"[-+][\w=-]*", word):
            long = word.startswith("--")
            has_c |= bool(_C_FLAG.fullmatch(word))
            operands = word in ("--rcfile", "--init-file") if long else word.lower().count("o")
        elif (in_options and has_c) or (has_starter and words[index - 1] in ("-c", "--command")):
            yield index, True
            in_options = False
        else:
            in_options, has_c = basename(word) in SHELLS, False
            has_starter |= basename(word) in _SHELL_STARTERS


class _Carrier(NamedTuple):
    """A variable that holds parameters' values, which the kubelet puts in for `$(NAME)` as they are."""

    parameters: frozenset[str]
    other_characters: frozenset[str]


def _carriers(template: TrialTemplate, bundle: int, risky: _Risky) -> dict[str, _Carrier]:
    carriers = {"TRIALYARD_PARAMS": _Carrier(frozenset(risky), frozenset('"'))}
    for variable in [*template.env, *template.bundles[bundle].env]:
        text = variable.value or ""
        parts = [carriers[name] for name in re.findall(r"\$\(([\w.-]+)\)", text) if name in carriers]
        names = frozenset(risky.keys() & parameters_named(text)).union(*(each.parameters for each in parts))
        if names:
            own = frozenset(re.sub(r"\$\([\w.-]+\)", "", PLACEHOLDER.sub("", text)))
            carriers[variable.name] = _Carrier(names, own.union(*(each.other_characters for each in parts)))
    return carriers


def _places(word: _Word, is_certain: bool, carriers: Mapping[str, _Carrier], risky: _Risky) -> list[Place]:
    """Of each placeholder, in the script as the shell will get it. Raises UnsafeValue."""
    text = word.text.replace(MARK, " ")
    if word.path:
        text = substitute(text, {name: f"{MARK}{name}{MARK}" for name in parameters_named(text)}) or ""
    parts = _LABELLED_MARK.split(expand(text, {name: f"{MARK}${name}{MARK}" for name in carriers}))
    labels, places = parts[1::2], places_in(MARK.join(parts[::2]))
    for label, place in dict.fromkeys(zip(labels, places, strict=True)):
        carrier = carriers.get(label[1:]) if label.startswith("$") else None
        around = "".join(carrier.other_characters) if carrier else ""
        for name in sorted(carrier.parameters) if carrier else [label]:
            for value in risky.get(name, ()):
                written = quote(around + value, place)
                if written is None or ((carrier or not is_certain) and written != around + value):
                    raise UnsafeValue(word.path or ("spec",), name, value)
    return [place for label, place in zip(labels, places, strict=True) if not label.startswith("$")]


def _quoted(script: str, places: Sequence[Place], params: Params) -> str:
    """Each placeholder gets a name of its own, since one parameter may stand in several kinds of place."""
    names, numbers = PLACEHOLDER.findall(script), count()
    values = [
        quote(format_value(params[name]), place) or "" for name, place in zip(names, places, strict=True)
    ]
    numbered = PLACEHOLDER.sub(lambda _: f"${{params.{next(numbers)}}}", script)
    return substitute(numbered, {str(number): value for number, value in enumerate(values)}) or ""
