"""YAML and JSON files read as kubectl reads them, with the line of every field.

PyYAML finds the structure. What a plain word means is decided here, since kubectl differs from it:
`1e-4` is a number, `y` and `n` are booleans, and a date or `1:30` is a string.
"""

import codecs
import json
import math
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import yaml

from trialyard.api.base import Json

MAX_FILE_BYTES = 16 * 2**20
# The API server takes no larger request. It also bounds what aliases may expand to.
MAX_DOCUMENT_BYTES = 3 * 2**20
MAX_DEPTH = 100

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO]?[0-7]*|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_SEPARATOR = re.compile(r"^---(.*)$", re.MULTILINE)
_CORE_TAGS = tuple(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null"))
_SYNTAX_HINTS = (
    (r"^ *\t", "indent with spaces, not tabs"),
    (r"\xa0", "there is a no-break space here, as copying from a web page leaves"),
    (r"^```", "remove the Markdown fence"),
    (r"^ *//", "JSON has no comments, and YAML's start with #"),
    (r"""[\[,] *[^\s"',\[]*\$\{""", "inside [ ] or { }, put text that holds ${...} in quotes"),
)


class DocumentError(ValueError):
    """A file that cannot be read at all."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause = cause
        self.line = line


@dataclass(frozen=True)
class Remark:
    """What kubectl lets pass in silence, although it is probably a mistake."""

    line: int
    message: str
    loses_a_field: bool = False


@dataclass
class _Node:
    value: Any
    size: int = 2
    depth: int = 0
    children: dict[str | int, tuple[int, "_Node"]] = field(default_factory=dict)
    """Each with the line of its key."""


@dataclass
class Document:
    body: Json
    line: int = 1
    remarks: list[Remark] = field(default_factory=list)
    _root: _Node = field(default_factory=lambda: _Node(None), repr=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of a field, or of the nearest one around it that the file has."""
        return self._find(path)[0]

    def _find(self, path: Sequence[str | int]) -> tuple[int, _Node]:
        line, node = self.line, self._root
        for key in path:
            if key not in node.children:
                break
            line, node = node.children[key]
        return line, node


def read_documents(data: bytes) -> list[Document]:
    """The objects in a file. Empty documents are left out, and a List gives its items."""
    if len(data) > MAX_FILE_BYTES:
        raise DocumentError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    text = _decode(data)
    documents = _json_documents(text) or [
        document
        for first_line, part in _yaml_parts(text)
        if (document := _Reader(part, first_line).document())
    ]
    return [item for document in documents for item in _items(document)]


def _decode(data: bytes) -> str:
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    text = data.decode("utf-16" if utf16 else "utf-8-sig", errors="replace")
    if "\0" in text:
        raise DocumentError("this is not UTF-8, or UTF-16 with a byte-order mark; save it as UTF-8")
    return text.replace("\r\n", "\n")


def _yaml_parts(text: str) -> Iterator[tuple[int, str]]:
    """kubectl cuts a file at `---` before it parses, so an anchor never reaches into the next document."""
    start, line = 0, 1
    for separator in _SEPARATOR.finditer(text):
        part = text[start : separator.start()]
        yield line, part
        start, line = separator.end(), line + part.count("\n")
        if separator[1].strip()[:1] not in ("", "#"):
            raise DocumentError("only a comment may follow --- on its line", line)
    yield line, text[start:]


def _json_documents(text: str) -> list[Document]:
    """JSON objects one after another; nothing if the text is anything else."""
    decoder = json.JSONDecoder(parse_float=_scalar, parse_int=_scalar, parse_constant=int)
    opening = re.compile(r"\s*(?=\{)")
    documents = []
    position, line = 0, 1
    while found := opening.match(text, position):
        line += found[0].count("\n")
        try:
            body, position = decoder.raw_decode(text, found.end())
        except (ValueError, RecursionError):
            return []
        part = text[found.end() : position]
        documents.append(_with_lines(body, part, line))
        line += part.count("\n")
    return [] if text[position:].strip() else documents


def _with_lines(body: Json, text: str, line: int) -> Document:
    """Python's JSON parser keeps no lines, but nearly all JSON is YAML too."""
    try:
        as_yaml = _Reader(text, line).document()
    except DocumentError:
        as_yaml = None
    return replace(as_yaml, body=body) if as_yaml else Document(body, line)


def _items(document: Document) -> list[Document]:
    items = document.body.get("items")
    if not (str(document.body.get("kind")).endswith("List") and isinstance(items, list)):
        return [document]
    documents = []
    for index, item in enumerate(items):
        line, node = document._find(("items", index))
        if not isinstance(item, dict):
            raise DocumentError("each item of a List must be an object", line)
        documents.append(Document(item, line, [] if index else document.remarks, node))
    return documents


def _scalar(word: str) -> bool | int | float | str | None:
    """What a word without quotes means, once it has been through JSON: 1.0 comes back as 1."""
    if word in _WORDS:
        return _WORDS[word]
    digits = word.replace("_", "") if word[0] in "+-.0123456789" else ""
    if len(digits) < 70 and _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if digits.lstrip("+-").isdigit() and digits.lstrip("+-")[0] == "0" else 0)
        return whole if -(2**63) <= whole < 2**63 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return word


class _Reader:
    """Builds one YAML document from the parser's events, and stops as soon as it passes a limit."""

    def __init__(self, text: str, first_line: int) -> None:
        self._text = text
        self._first_line = first_line
        self._events = yaml.parse(text, _LOADER)
        self._anchors: dict[str, _Node] = {}
        self._remarks: list[Remark] = []

    def document(self) -> Document | None:
        try:
            event = next((event for event in self._events if isinstance(event, yaml.NodeEvent)), None)
            if event is None:
                return None
            root = self._node(event, 0)
            next(self._events)  # An error after the last field shows only now.
        except yaml.MarkedYAMLError as error:
            raise self._syntax_error(error) from None
        except yaml.reader.ReaderError as error:
            line = self._first_line + self._text.encode()[: error.position].count(b"\n")
            raise DocumentError("not valid YAML: the line holds a control character", line) from None
        if root.value is None:
            return None
        if not isinstance(root.value, dict):
            raise DocumentError(
                "a document must be a mapping, with lines such as `key: value`", self._line(event)
            )
        return Document(root.value, self._line(event), self._remarks, root)

    def _syntax_error(self, error: yaml.MarkedYAMLError) -> DocumentError:
        index = error.problem_mark.line if error.problem_mark else 0
        cause = " ".join(filter(None, (error.problem, error.context)))
        if error.context_mark and error.context_mark.line != index:
            cause += f" from line {self._first_line + error.context_mark.line}"
        # The parser often stumbles a line or two after the mistake.
        near = "\n".join(line[:500] for line in self._text.split("\n")[max(index - 2, 0) : index + 1])
        cause += next(
            (f"; {hint}" for sign, hint in _SYNTAX_HINTS if re.search(sign, near, re.MULTILINE)), ""
        )
        return DocumentError(f"not valid YAML: {cause}", self._first_line + index)

    def _line(self, event: yaml.Event) -> int:
        return self._first_line + (event.start_mark.line if event.start_mark else 0)

    def _node(self, event: Any, depth: int) -> _Node:
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise DocumentError(
                    f"*{event.anchor} names no finished &anchor of this document", self._line(event)
                )
            node = self._anchors[event.anchor]
        elif isinstance(event, yaml.ScalarEvent):
            node = _Node(self._value(event), len(event.value) + 1)
        elif depth < MAX_DEPTH:
            node = self._collection(event, depth)
        else:
            node = _Node(None, depth=1)
        if depth + node.depth > MAX_DEPTH:
            raise DocumentError(f"nested deeper than the limit of {MAX_DEPTH} levels", self._line(event))
        if event.anchor:
            self._anchors[event.anchor] = node
        return node

    def _value(self, event: yaml.ScalarEvent) -> object:
        if "\ufffd" in event.value:
            self._remarks.append(
                Remark(self._line(event), "holds bytes that are not UTF-8; save the file as UTF-8")
            )
        if event.tag not in _CORE_TAGS and (event.tag or event.style):
            return event.value
        if _NOT_FINITE.fullmatch(event.value):
            raise DocumentError(
                f"{event.value} cannot be stored: JSON has only finite numbers", self._line(event)
            )
        value = _scalar(event.value)
        if isinstance(value, bool) and event.value.lower() not in ("true", "false"):
            remark = f"{event.value} is read as {json.dumps(value)}; put it in quotes if you mean the text"
            self._remarks.append(Remark(self._line(event), remark))
        elif re.fullmatch("0[0-7]+", event.value) and value != float(event.value) and len(event.value) != 4:
            # Four digits are a file mode, and meant so.
            self._remarks.append(
                Remark(self._line(event), f"{event.value} is read as the octal number {value}")
            )
        return value

    def _collection(self, start: yaml.Event, depth: int) -> _Node:
        node = _Node(None)
        is_mapping = isinstance(start, yaml.MappingStartEvent)
        written: dict[str, int] = {}
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            line = self._line(event)
            child = self._node(event, depth + 1)
            if not is_mapping:
                node.children[len(node.children)] = (line, child)
            else:
                key, child = _key(child.value, line), self._node(next(self._events), depth + 1)
                node.size += len(key)
                if key == "<<" and not getattr(event, "style", None):
                    node.children |= _merged(child, line)
                else:
                    if key in written:
                        self._remarks.append(
                            Remark(
                                line,
                                f"{key} is set twice, and replaces the one on line {written[key]}",
                                loses_a_field=True,
                            )
                        )
                    written[key] = line
                    node.children[key] = (line, child)
            node.size += child.size
            node.depth = max(node.depth, child.depth + 1)
            if node.size > MAX_DOCUMENT_BYTES:
                limit = f"{MAX_DOCUMENT_BYTES >> 20} MiB"
                raise DocumentError(
                    f"the document, with its aliases expanded, passes the limit of {limit}", line
                )
        values = {key: child.value for key, (_, child) in node.children.items()}
        node.value = values if is_mapping else list(values.values())
        return node


def _key(value: object, line: int) -> str:
    if value is None or isinstance(value, dict | list):
        raise DocumentError("a key must be text; is this a template that was not filled in?", line)
    return value if isinstance(value, str) else json.dumps(value)


def _merged(source: _Node, line: int) -> dict[str | int, tuple[int, _Node]]:
    """The fields that `<<:` brings in. Of several mappings, the first that has a key wins."""
    mappings = (
        [child for _, child in source.children.values()] if isinstance(source.value, list) else [source]
    )
    if not all(isinstance(mapping.value, dict) for mapping in mappings):
        raise DocumentError("<< takes a mapping, or a list of mappings", line)
    return {key: placed for mapping in reversed(mappings) for key, placed in mapping.children.items()}
