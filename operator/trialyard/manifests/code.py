"""Gives a pod its own copy of the folder that `run --code` shipped, as its working directory."""

from trialyard.api.base import Json
from trialyard.api.code import Code
from trialyard.manifests.bucket_pods import bucket_container
from trialyard.manifests.definition import LIKE_TRIAL, UNPACK, Definition
from trialyard.manifests.layout import CODE_FOLDER, Layout
from trialyard.manifests.volume_pods import STORAGE_VOLUME

# In the archive: the user's folder, the list of its files, and the SDK.
FOLDER, FILE_LIST, SDK = "code", "files", "sdk/trialyard_sdk"
SECRET_KEY = "part"

_ROOT, _ARCHIVE = "/shipped", "/var/run/trialyard/archive"
COPY_VOLUME, _SECRETS_VOLUME = "trialyard-code", "trialyard-archive"
# podTemplate may name another image to unpack with, and so another user: hence the chmod.
_SCRIPT = f"""
digest=$1; shift
sum=$(cat "$@" | sha256sum)
[ "${{sum%% *}}" = "$digest" ] ||
  {{ echo "the shipped code is missing or damaged; repeat trialyard run --code" >&2; exit 1; }}
cat "$@" | tar -xzof - -C {_ROOT} && chmod -R a+rwX {_ROOT}/{FOLDER}
""".replace("$", "$$")


def code_variables(definition: Definition) -> dict[str, str]:
    return {"TRIALYARD_CODE_FILES": f"{_ROOT}/{FILE_LIST}"} if definition.template.code else {}


def add_code(spec: Json, trial: Json, definition: Definition) -> None:
    if (code := definition.template.code) is None:
        return
    copy, folder = {"name": COPY_VOLUME, "mountPath": _ROOT}, f"{_ROOT}/{FOLDER}"
    spec["volumes"].append({"name": COPY_VOLUME, "emptyDir": {}})
    trial["volumeMounts"].append(copy)
    if not (trial.get("workingDir") or "").startswith(f"{folder}/"):
        trial["workingDir"] = folder
    template = definition.template
    if code.file and template.storage and template.storage.url:
        unpack = bucket_container(
            template, UNPACK, ["unpack", f"{CODE_FOLDER}/{code.file}", code.digest, _ROOT]
        )
        unpack["volumeMounts"] = [*(unpack.get("volumeMounts") or ()), copy]
    else:
        source, parts = _source(spec, trial, definition, code)
        unpack = {
            "name": UNPACK,
            **{key: trial[key] for key in LIKE_TRIAL if key in trial},
            "command": ["sh", "-c", _SCRIPT, "sh", code.digest, *(f"{_ARCHIVE}/{part}" for part in parts)],
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [copy, source | {"mountPath": _ARCHIVE, "readOnly": True}],
        }
    spec["initContainers"].insert(0, unpack)


def _source(spec: Json, trial: Json, definition: Definition, code: Code) -> tuple[Json, list[str]]:
    """The mount that holds the archive, and its parts there."""
    if code.file and (layout := Layout.of(definition)):
        mount = {"name": STORAGE_VOLUME, "subPath": CODE_FOLDER}
        # Covers the archives, so that a program which clears the volume leaves the next trial's code.
        trial["volumeMounts"].append(mount | {"mountPath": layout.absolute(CODE_FOLDER), "readOnly": True})
        return mount, [code.file]
    parts = {str(number): name for number, name in enumerate(code.secrets or ())}
    sources = [
        {"secret": {"name": name, "items": [{"key": SECRET_KEY, "path": path}]}}
        for path, name in parts.items()
    ]
    spec["volumes"].append({"name": _SECRETS_VOLUME, "projected": {"sources": sources}})
    return {"name": _SECRETS_VOLUME}, list(parts)
