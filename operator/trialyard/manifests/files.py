"""`files`, and the parameters as a file. The kubelet writes them from the pod's annotations."""

import json
from posixpath import basename

from trialyard.api import names
from trialyard.api.base import Json, Params, Value
from trialyard.api.placeholders import PLACEHOLDER, format_value
from trialyard.manifests.launch import Launch

_VOLUME, _FOLDER = "trialyard-files", "/var/run/trialyard/files"
PARAMS_FILE = f"{_FOLDER}/params.json"


def add_files(pod: Json, trial: Json, launch: Launch) -> None:
    texts = {basename(PARAMS_FILE): json.dumps(launch.params)}
    trial["volumeMounts"].append({"name": _VOLUME, "mountPath": _FOLDER, "readOnly": True})
    for number, (path, text) in enumerate(launch.definition.template.files.items()):
        # The sandbox shows the program this name, so it keeps the file's extension.
        name = f"{number}/{basename(path).lstrip('.') or 'file'}"
        texts[name] = filled(text, launch.params)
        trial["volumeMounts"].append({"name": _VOLUME, "mountPath": path, "subPath": name, "readOnly": True})
    items = []
    for number, (name, text) in enumerate(texts.items()):
        key = f"{names.GROUP}/file-{number}"
        pod["metadata"]["annotations"][key] = text
        items.append({"path": name, "fieldRef": {"fieldPath": f"metadata.annotations['{key}']"}})
    pod["spec"]["volumes"].append({"name": _VOLUME, "downwardAPI": {"items": items}})


def filled(text: str, params: Params) -> str:
    """A line that names only inactive parameters is left out. Beside an active one they are null."""
    lines = ((line, PLACEHOLDER.findall(line)) for line in text.splitlines(keepends=True))
    kept = "".join(line for line, named in lines if not named or not params.keys().isdisjoint(named))
    return PLACEHOLDER.sub(lambda found: _in_file(params.get(found[1])), kept)


def _in_file(value: Value) -> str:
    """To PyYAML 1e-05 is a string, and 1.0e-05 a number."""
    if isinstance(value, list):
        return f"[{', '.join(map(_nested, value))}]"
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_nested(key)}: {_nested(each)}" for key, each in value.items()) + "}"
    text = format_value(value)
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text


def _nested(value: Value) -> str:
    return json.dumps(value, ensure_ascii=False) if isinstance(value, str) else _in_file(value)
