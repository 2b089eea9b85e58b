"""Files are read as the real kubectl reads them."""

import json
import subprocess
import sys

import pytest

from trialyard.api.documents import DocumentError, read_documents

HEAD = "apiVersion: trialyard.dev/v1\nkind: TrialGroup\nmetadata: {name: a, namespace: default}\n"
WORDS = """
1e-4 1E3 1.e-5 .5 -.5 +1 1.0 1. -0 1_000 1_0.5 _1 0x1F -0x1f 0o17 017 018 0b11 00 1:30 1e 1e999
9007199254740993 y Y n N yes Yes YES yEs no on On off OFF true True tRue
~ null Null NULL nan inf 2024-01-31 2024-01-31T10:00:00Z '1e-4' "on" = 1,5 0.1.2 500m 1Gi é
""".split()  # noqa: SIM905
STRUCTURES = """
tagged: [!!str 1, !!float 1, !!int "2", !custom 3]
empty:
keys: {1: a, on: b, 0.5: c, "n": d}
twice: 1
twice: 2
base: &base {a: 1, b: [1, 2]}
other: &other {a: 2, c: 3}
alias: *base
again: [&x 1, *x, &x 2, *x]
merge after: {a: 0, <<: *base}
merge before: {<<: *base, a: 0}
merge both: {<<: [*base, *other]}
block: |
  one
  1e3
folded: >-
  1e3
"""
CLEAN = HEAD + "spec:\n" + "".join(f"  w{i}: {word}\n" for i, word in enumerate(WORDS))
AS_JSON = json.dumps(
    {**read_documents(HEAD.encode())[0].body, "spec": {"a": 1e-7, "b": 1.0, "c": "\U0001f600/"}}, indent="\t"
)
FILES = {
    "words": CLEAN.encode(),
    "structures": (HEAD + "spec:" + STRUCTURES.replace("\n", "\n  ")).encode(),
    "byte-order mark": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "utf-16 big-endian": ("\ufeff" + CLEAN).encode("utf-16-be"),
    "several documents": f"---\n{HEAD}--- # next\n# nothing\n---\r\n{HEAD}...\n---\n".encode(),
    "json": AS_JSON.encode("utf-8-sig"),
    "list": f'{{"apiVersion": "v1", "kind": "List", "items": [{AS_JSON}, {AS_JSON}]}}'.encode(),
}
UNREADABLE = {
    "tab": (HEAD + "spec:\n\timage: a\n", 5, "not tabs"),
    "open bracket": (HEAD + "spec: [1,\nb: }\n", 5, "not valid YAML"),
    "bare placeholder": (HEAD + "args: [--lr=${params.lr}]\n", 4, "in quotes"),
    "no-break space": (HEAD + "spec:\xa0a\nb: 1\n", 5, "no-break space"),
    "markdown fence": (f"```yaml\n{HEAD}```\n", 1, "Markdown"),
    "infinity": (HEAD + "a: .inf\n", 4, "finite"),
    "text after a separator": (HEAD + "--- a: 1\n", 4, "only a comment"),
    "anchor of another document": (HEAD + "a: &a 1\n---\n" + HEAD + "a: *a\n", 9, "no finished &anchor"),
    "anchor that holds itself": (HEAD + "a: &a [*a]\n", 4, "no finished &anchor"),
    "unfilled template": (HEAD + "a: {{ name }}\n", 4, "template"),
    "control character": (HEAD + "é: \x1b\n", 4, "control character"),
    "not a mapping": ("- a\n", 1, "mapping"),
    "utf-16 with no mark": ("\0".join(HEAD), 1, "save it as UTF-8"),
    "alias bomb": (
        HEAD + "a0: &a0 [x]\n" + "".join(f"a{i + 1}: &a{i + 1} [{f'*a{i}, ' * 9}]\n" for i in range(30)),
        10,
        "3 MiB",
    ),
    "deep nesting": (HEAD + "a: " + "[" * 200, 4, "100 levels"),
}


def kubectl_reads(cluster, data):
    file = cluster.dir / "manifest.yaml"
    file.write_bytes(data)
    arguments = ("patch", "--local", "--type=merge", "--patch={}", "-o", "json", "-f", file)
    return cluster.kubectl(*arguments, check=False)


def objects_in(text):
    decoder = json.JSONDecoder()
    while text := text.lstrip():
        found, end = decoder.raw_decode(text)
        text = text[end:]
        yield found


def test_files_mean_what_they_mean_to_kubectl(cluster):
    for name, data in FILES.items():
        answer = kubectl_reads(cluster, data)
        theirs = [item for found in objects_in(answer.stdout) for item in found.get("items", [found])]

        ours = [document.body for document in read_documents(data)]

        assert answer.returncode == 0, (name, answer.stderr)
        # As text, so that true is not 1 and 1.0 is not 1.
        assert json.dumps(ours, sort_keys=True, indent=0) == json.dumps(theirs, sort_keys=True, indent=0), (
            name
        )


def test_kubectl_cannot_read_the_unreadable_files_either(cluster):
    read = [
        name
        for name, (text, _, _) in UNREADABLE.items()
        if not kubectl_reads(cluster, text.encode()).returncode
    ]

    assert read == []


@pytest.mark.parametrize(("text", "line", "cause"), UNREADABLE.values(), ids=UNREADABLE)
def test_an_unreadable_file_is_refused_with_line_and_cause(text, line, cause):
    with pytest.raises(DocumentError, match=cause) as refusal:
        read_documents(text.encode())

    assert refusal.value.line == line


def test_a_field_knows_its_line_in_the_whole_file():
    _, second = read_documents(b"a: 1\r\n---\r\n# note\r\nspec:\r\n  list:\r\n  - 1\r\n  - {b: 2}\r\n")
    _, in_json = read_documents(b'{"a": 1}\n--- #\n{ "spec": {\n  "b": 2\n }\n}')

    assert second.line_of(("spec", "list", 1, "b")) == 7
    assert second.line_of(("spec", "list", 9)) == 5
    assert in_json.line_of(("spec", "b")) == 4


def test_a_file_that_only_starts_like_json_is_yaml():
    assert [document.body for document in read_documents(b"{a: 1}\n---\nb: 2")] == [{"a": 1}, {"b": 2}]


def test_likely_mistakes_get_a_warning():
    (document,) = read_documents(b"a: 1\na: no\nb: 010\nmode: 0644\nd: true\n")

    assert sorted((each.line, each.message.split(";")[0]) for each in document.warnings) == [
        (2, "a is set twice, and replaces the one on line 1"),
        (2, "no is read as false"),
        (3, "010 is read as the octal number 8"),
    ]


@pytest.mark.parametrize(
    ("data", "line", "cause"),
    [
        (b"a: 1\nb: caf\xe9 noir\n", 2, "save it as UTF-8"),
        (b'{\n "a": 1\n}\n{"b": 2}', 4, "a line with --- between"),
        (
            b"a0: &a0 {}\n" + b"".join(b"a: &a%d {<<: *a%d}\n" % (i + 1, i) for i in range(200)),
            102,
            "100 levels",
        ),
    ],
    ids=["latin-1", "json objects in a row", "nesting through aliases"],
)
def test_what_only_kubectl_reads_is_refused_with_the_cause(data, line, cause):
    with pytest.raises(DocumentError, match=cause) as refusal:
        read_documents(data)

    assert refusal.value.line == line


def test_a_huge_list_is_refused_by_size_in_little_memory(tmp_path):
    (tmp_path / "job.yaml").write_text(HEAD + "a: [" + "1," * 7_500_000 + "]")
    script = 'ulimit -v 500000; OPENBLAS_NUM_THREADS=1 "$0" -m trialyard validate job.yaml'

    result = subprocess.run(
        ["sh", "-c", script, sys.executable], cwd=tmp_path, capture_output=True, text=True
    )

    assert result.stderr.endswith("passes the limit of 3 MiB\n")
