"""Writes the files that come from the models. Run it in the repository's root after changing one."""

import json
from pathlib import Path

import yaml

from trialyard.generate.crds import crds
from trialyard.generate.editor_schema import editor_schema
from trialyard.generate.reference import reference
from trialyard.generate.trial_life import trial_life

_HEADER = "Generated from operator/trialyard/api by `python -m trialyard.generate`. Do not edit."
_TABLE_MARK = "<!-- The rest is generated from model/table.py by `python -m trialyard.generate`. -->\n\n"


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: object) -> bool:
        return True


def generated_files(root: Path = Path()) -> dict[Path, str]:
    """Each file's text, by its path from the repository's root."""
    files = {
        Path("crds", f"{crd['spec']['names']['plural']}.yaml"): f"# {_HEADER}\n"
        + yaml.dump(crd, Dumper=_Dumper, sort_keys=False, width=110)
        for crd in crds()
    }
    files[Path("docs/trialyard.schema.json")] = json.dumps(editor_schema(), indent=1) + "\n"
    files[Path("docs/reference.md")] = f"<!-- {_HEADER} -->\n\n{reference()}"
    page = Path("docs/architecture.md")
    files[page] = (root / page).read_text("utf-8").partition(_TABLE_MARK)[0] + _TABLE_MARK + trial_life()
    return files


if __name__ == "__main__":
    if not Path("operator/trialyard/api").is_dir():
        raise SystemExit("Run this in the repository's root.")
    for path, text in generated_files().items():
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8")
