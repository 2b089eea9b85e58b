"""The manual's manifests are accepted, its links lead somewhere, and its tutorial works."""

import csv
import os
import re
import subprocess
import sys
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest

from tests.docs.pages import PAGES, ROOT, blocks, tokens, tutorial_commands, write_tutorial_files
from trialyard.api.documents import read_documents
from trialyard.cli.main import COMMANDS
from trialyard.cli.validation.warnings import warnings
from trialyard.client.manifest import problems

each_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def manifests():
    """A block without a top-level apiVersion is a fragment, or some other YAML."""
    texts = {str(path.relative_to(ROOT)): path.read_text() for path in ROOT.glob("examples/**/*.yaml")}
    for page in PAGES:
        texts |= {f"{page.relative_to(ROOT)}:{b.line}": b.text for b in blocks(page) if b.language == "yaml"}
    return {where: text for where, text in texts.items() if re.search("^apiVersion:", text, re.MULTILINE)}


def test_every_manifest_is_accepted_by_validate_and_the_api_server(cluster):
    found = manifests()
    assert {where.partition("/")[0] for where in found} >= {"docs", "examples"}
    refused = []
    for where, text in found.items():
        for document in read_documents(text.encode()):
            if where.endswith("torchx/search.yaml"):
                # TorchX fills these in.
                document.body["metadata"] = {"name": "search"}
                document.body["spec"]["trialTemplate"] = {"image": "app", "bundles": [{"cpu": 1}]}
            refused += [f"{where}: {problem}" for problem in problems(document) + warnings(document)]
            document.body["metadata"].pop("namespace", None)
            try:
                cluster.apply(document.body, dry_run=True)
            except Exception as error:
                refused.append(f"{where}: {error!r}")
    assert refused == []


def anchors(page):
    parsed = tokens(page)
    headings = (parsed[at + 1].content for at, token in enumerate(parsed) if token.type == "heading_open")
    return {re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings}


@each_page
def test_relative_links_resolve(page):
    inline = (child for token in tokens(page) for child in token.children or ())
    broken = []
    for link in filter(None, (child.attrs.get("href") or child.attrs.get("src") for child in inline)):
        url = urlsplit(link)
        target = page.parent / unquote(url.path) if url.path else page
        if not url.scheme and not (
            target.exists()
            and (not url.fragment or target.suffix != ".md" or url.fragment in anchors(target))
        ):
            broken.append(link)
    assert broken == []


def test_every_command_is_in_the_manual():
    text = (ROOT / "docs/cli.md").read_text()
    assert [name for section in COMMANDS.values() for name in section if f"`{name}" not in text] == []


def test_the_tutorial_on_a_cluster(cluster, tmp_path):
    """Its `--sandbox` commands run in tests/cli/test_installed.py."""
    cluster.add_nodes(2)
    cluster.start_operator(forked=True)
    write_tutorial_files(tmp_path)
    path = [Path(sys.executable).parent, cluster.sandbox.kubectl.parent, os.environ["PATH"]]
    env = {"PATH": ":".join(map(str, path)), "KUBECONFIG": cluster.user_kubeconfig(), "HOME": tmp_path}
    printed = {}
    for line in tutorial_commands():
        if "--sandbox" not in line:
            result = subprocess.run(
                ["bash", "-c", line], cwd=tmp_path, env=env, capture_output=True, text=True
            )
            assert result.returncode == 0, f"{line}\n{result.stdout}\n{result.stderr}"
            printed[" ".join(line.split()[:2])] = result.stdout

    assert "step 28: " in printed["trialyard logs"]
    assert (tmp_path / "report.html").exists()
    with (tmp_path / "trials.csv").open() as rows:
        assert max(float(row["value"]) for row in csv.DictReader(rows)) > 0.95
    assert (tmp_path / "best/checkpoint/model.npz").exists()
    assert "trained on this schedule" in printed["trialyard best"]
