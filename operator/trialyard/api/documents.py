"""YAML and JSON files read as kubectl reads them, with the line of every field.

PyYAML decodes the file and builds its nodes. What they mean is decided here, since kubectl differs from it:
`1e-4` is a number, `y` and `n` are booleans, a date is a string, and `<<` replaces the keys before it.
"""

import json
import math
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import yaml

from trialyard.api.base import Json

MAX_FILE_BYTES = 16 * 2**20
# The API server takes no larger request. It also bounds what aliases may expand to.
MAX_DOCUMENT_BYTES = 3 * 2**20
MAX_DEPTH = 100
# A value costs memory however short it is.
_LEAST_VALUE_BYTES = 6

_PLAIN = "!plain"
_TYPED = (_PLAIN, *(f"tag:yaml.org,2002:{name}" for name in ("int", "float", "bool", "null")))
_WORDS: dict[str, bool | None] = {
    spelling: value
    for value, words in ((True, "y yes true on"), (False, "n no false off"), (None, "~ null "))
    for word in words.split(" ")
    for spelling in (word, word.title(), word.upper())
}
_INTEGER = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[bB][01]+|0[oO][0-7]+|0[0-7]*|[1-9][0-9]*)")
_FLOAT = re.compile(r"[-+]?(\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?")
_NOT_FINITE = re.compile(r"[-+]?\.(inf|Inf|INF)|\.(nan|NaN|NAN)")
_JSON_ESCAPE = re.compile(rb"\\\\|(\\ud[89ab][0-9a-f]{2}\\ud[c-f][0-9a-f]{2})", re.IGNORECASE)
_SYNTAX_HINTS = (
    (rb"\}\s*^\{", "put a line with --- between two objects"),
    (rb"^ *\t", "indent with spaces, not tabs"),
    (rb"\xc2\xa0", "there is a no-break space here, as copying from a web page leaves"),
    (rb"^```", "remove the Markdown fence"),
    (rb"^ *//", "JSON has no comments, and YAML's start with #"),
    (rb"^--- +[^#\s]", "only a comment may follow --- on its line"),
    (rb"""[\[,] *[^\s"',\[]*\$\{""", "inside [ ] or { }, put text that holds ${...} in quotes"),
)

# Each with the line of its key.
_Children = dict[str | int, tuple[int, yaml.Node]]


class DocumentError(ValueError):
    """A file that cannot be read at all."""

    def __init__(self, cause: str, line: int = 1) -> None:
        super().__init__(f"line {line}: {cause}")
        self.cause = cause
        self.line = line


@dataclass(frozen=True)
class ReadWarning:
    """What kubectl lets pass in silence, although it is probably a mistake."""

    line: int
    message: str
    loses_a_field: bool = False


@dataclass
class Document:
    body: Json
    line: int = 1
    warnings: list[ReadWarning] = field(default_factory=list)
    _node: yaml.Node | None = field(default=None, repr=False)
    _opened: dict[yaml.Node, _Children] = field(default_factory=dict, repr=False)

    def line_of(self, path: Sequence[str | int]) -> int:
        """The line of a field, or of the nearest one around it that the file has."""
        line, node = self.line, self._node
        for key in path:
            if node is not None and node not in self._opened:
                self._opened[node] = _children(node, [])
            line, node = self._opened[node].get(key, (line, None)) if node else (line, None)
        return line


class _Loader(yaml.composer.Composer, yaml.CBaseLoader):
    def __init__(self, data: bytes) -> None:
        yaml.CBaseLoader.__init__(self, data)
        yaml.composer.Composer.__init__(self)

    def compose_node(self, parent: yaml.Node | None, index: Any) -> yaml.Node:
        """YAML lets an anchor be defined again, and PyYAML does not."""
        if isinstance(event := self.peek_event(), yaml.ScalarEvent | yaml.CollectionStartEvent):
            self.anchors.pop(event.anchor, None)
        return super().compose_node(parent, index)


_Loader.add_implicit_resolver(_PLAIN, re.compile(""), None)


def read_documents(data: bytes) -> list[Document]:
    """The objects in a file. Empty documents are left out, and a List gives its items."""
    if len(data) > MAX_FILE_BYTES:
        raise DocumentError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MiB")
    if re.match(rb'[^\w#]*\{\s*"', data):
        # JSON is YAML, but for its two escapes for one character such as an emoji.
        data = _JSON_ESCAPE.sub(lambda at: json.loads(b'"%b"' % at[1]).encode() if at[1] else at[0], data)
    try:
        _check_limits(data)
        return [document for root in yaml.compose_all(data, _Loader) for document in _documents(root)]
    except yaml.MarkedYAMLError as error:
        raise _syntax_error(error, data) from None
    except yaml.reader.ReaderError as error:
        cause = "the line holds a control character, or the file is in another encoding; save it as UTF-8"
        raise DocumentError(f"not valid YAML: {cause}", data[: error.position].count(b"\n") + 1) from None


def _check_limits(data: bytes) -> None:
    """Goes by the parser's events, so nothing is built of a document that is too large."""
    size = 0
    anchor_sizes: dict[str | None, int] = {}
    unclosed: list[tuple[str | None, int]] = []
    for event in yaml.parse(data, yaml.CBaseLoader):
        if isinstance(event, yaml.ScalarEvent):
            anchor_sizes[event.anchor] = max(len(event.value) + 1, _LEAST_VALUE_BYTES)
            size += anchor_sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            _check_depth(len(unclosed), event)
            anchor_sizes.pop(event.anchor, None)
            unclosed.append((event.anchor, size))
            size += _LEAST_VALUE_BYTES
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = unclosed.pop()
            anchor_sizes[anchor] = size - start
        elif isinstance(event, yaml.AliasEvent):
            if event.anchor not in anchor_sizes:
                cause = f"*{event.anchor} names no finished &anchor of this document"
                raise DocumentError(cause, _line(event))
            size += anchor_sizes[event.anchor]
        else:
            size, anchor_sizes = 0, {}
        if size > MAX_DOCUMENT_BYTES:
            limit = f"the limit of {MAX_DOCUMENT_BYTES >> 20} MiB"
            raise DocumentError(f"the document, with its aliases expanded, passes {limit}", _line(event))


def _check_depth(depth: int, at: yaml.Event | yaml.Node) -> None:
    if depth >= MAX_DEPTH:
        raise DocumentError(f"nested deeper than the limit of {MAX_DEPTH} levels", _line(at))


def _line(at: Any) -> int:
    return int(at.start_mark.line) + 1


def _syntax_error(error: yaml.MarkedYAMLError, data: bytes) -> DocumentError:
    index = error.problem_mark.line if error.problem_mark else 0
    cause = " ".join(filter(None, (error.problem, error.context)))
    if error.context_mark and error.context_mark.line != index:
        cause += f" from line {error.context_mark.line + 1}"
    # The parser often stumbles a line or two after the mistake.
    near = b"\n".join(line[:500] for line in data.split(b"\n", index + 1)[max(index - 2, 0) : index + 1])
    cause += next((f"; {hint}" for sign, hint in _SYNTAX_HINTS if re.search(sign, near, re.MULTILINE)), "")
    return DocumentError(f"not valid YAML: {cause}", index + 1)


def _documents(root: yaml.Node) -> list[Document]:
    warnings: list[ReadWarning] = []
    body = _value(root, warnings)
    warnings = list(dict.fromkeys(warnings))
    if body is None:
        return []
    if not isinstance(body, dict):
        raise DocumentError("a document must be a mapping, with lines such as `key: value`", _line(root))
    if not (str(body.get("kind")).endswith("List") and isinstance(body.get("items"), list)):
        return [Document(body, _line(root), warnings, root)]
    documents: list[Document] = []
    for item, node in zip(body["items"], _children(root, [])["items"][1].value, strict=True):
        if not isinstance(item, dict):
            raise DocumentError("each item of a List must be an object", _line(node))
        documents.append(Document(item, _line(node), [] if documents else warnings, node))
    return documents


def _value(node: yaml.Node, warnings: list[ReadWarning], depth: int = 0) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return _scalar(node, warnings) if node.tag in _TYPED else node.value
    children = _children(node, warnings, depth)
    values = {key: _value(child, warnings, depth + 1) for key, (_, child) in children.items()}
    return values if isinstance(node, yaml.MappingNode) else list(values.values())


def _children(node: yaml.Node, warnings: list[ReadWarning], depth: int = 0) -> _Children:
    _check_depth(depth, node)
    if not isinstance(node, yaml.MappingNode):
        items = node.value if isinstance(node, yaml.SequenceNode) else ()
        return {index: (_line(item), item) for index, item in enumerate(items)}
    children: _Children = {}
    written: dict[str, int] = {}
    for key_node, child in node.value:
        key, line = _value(key_node, warnings, depth + 1), _line(key_node)
        if key is None or isinstance(key, dict | list):
            raise DocumentError("a key must be text; is this a template that was not filled in?", line)
        if key == "<<" and key_node.tag == _PLAIN:
            for merged in reversed(child.value) if isinstance(child, yaml.SequenceNode) else [child]:
                if not isinstance(merged, yaml.MappingNode):
                    raise DocumentError("<< takes a mapping, or a list of mappings", line)
                children |= _children(merged, warnings, depth + 1)
            continue
        key = key if isinstance(key, str) else json.dumps(key)
        if key in written:
            message = f"{key} is set twice, and replaces the one on line {written[key]}"
            warnings.append(ReadWarning(line, message, loses_a_field=True))
        written[key], children[key] = line, (line, child)
    return children


def _scalar(node: yaml.ScalarNode, warnings: list[ReadWarning]) -> object:
    """What a word without quotes means, once it has been through JSON: 1.0 comes back as 1."""
    word, line = node.value, _line(node)
    if word in _WORDS:
        if _WORDS[word] is not None and word.lower() not in ("true", "false"):
            message = f"{word} is read as {json.dumps(_WORDS[word])}; put it in quotes if you mean the text"
            warnings.append(ReadWarning(line, message))
        return _WORDS[word]
    if _NOT_FINITE.fullmatch(word):
        raise DocumentError(f"{word} cannot be stored: JSON has only finite numbers", line)
    digits = word.replace("_", "") if word[0] in "+-.0123456789" else ""
    if len(digits) < 70 and _INTEGER.fullmatch(digits):
        whole = int(digits, 8 if re.fullmatch("[-+]?0[0-7]+", digits) else 0)
        # Four digits are a file mode, and meant so.
        if word.isdigit() and whole != int(word) and len(word) != 4:
            warnings.append(ReadWarning(line, f"{word} is read as the octal number {whole}"))
        return whole if -(2**63) <= whole < 2**63 else float(whole)
    if _FLOAT.fullmatch(digits) and math.isfinite(number := float(digits)):
        return int(number) if number.is_integer() and abs(number) < 2**63 else number
    return word
