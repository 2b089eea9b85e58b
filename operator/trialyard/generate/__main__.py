"""Writes the files that come from the models. Run it in the repository's root after changing one."""

import json
from pathlib import Path

import yaml

from trialyard.generate.crds import crds
from trialyard.generate.editor_schema import editor_schema
from trialyard.generate.reference import reference

_HEADER = "Generated from operator/trialyard/api by `python -m trialyard.generate`. Do not edit."


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def generated_files() -> dict[Path, str]:
    """Each file's text, by its path from the repository's root."""
    files = {
        Path("crds", f"{crd['spec']['names']['plural']}.yaml"): f"# {_HEADER}\n"
        + yaml.dump(crd, Dumper=_Dumper, sort_keys=False, width=110)
        for crd in crds()
    }
    files[Path("docs/trialyard.schema.json")] = json.dumps(editor_schema(), indent=1) + "\n"
    files[Path("docs/reference.md")] = f"<!-- {_HEADER} -->\n\n{reference()}"
    return files


if __name__ == "__main__":
    if not Path("operator/trialyard/api").is_dir():
        raise SystemExit("Run this in the repository's root.")
    for path, text in generated_files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
