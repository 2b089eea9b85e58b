"""`trial.params` notes what is read, and is a dict in every other way."""

import copy
import json
import pickle
import pickletools

import pytest
import yaml

from trialyard_sdk._params import Params

VALUES = {"lr": 0.5, "width": 3}


@pytest.mark.parametrize(
    ("use", "read"),
    [
        *((use, {"lr"}) for use in ("p['lr']", "p.get('lr')", "p.pop('lr')", "p.setdefault('lr', 1)")),
        *((use, set()) for use in ("repr(p)", "'lr' in p", "len(p)")),
        *(
            (use, {"lr", "width"})
            for use in (
                "list(p)",
                "list(p.items())",
                "list(p.values())",
                "dict(p)",
                "{**p}",
                "(lambda **all: all)(**p)",
                "p | {}",
                "{} | p",
                "p.copy()",
                "copy.copy(p)",
                "copy.deepcopy(p)",
                "json.dumps(p)",
                "json.dumps(p, indent=1)",
                "yaml.safe_dump(p)",
                "yaml.dump(p)",
                "pickle.loads(pickle.dumps(p))",
                "type(p)(p)",
            )
        ),
    ],
)
def test_each_use_gives_what_a_dict_gives_and_is_noted(use, read):
    params, modules = Params(VALUES), {"copy": copy, "json": json, "pickle": pickle, "yaml": yaml}
    assert eval(use, {**modules, "p": params}) == eval(use, {**modules, "p": dict(VALUES)})
    assert params.names_read == read


def test_a_pickle_names_only_what_torch_load_allows():
    operations = pickletools.genops(pickle.dumps(Params(VALUES), protocol=2))
    assert [name for operation, name, _ in operations if operation.name == "GLOBAL"] == [
        "collections OrderedDict"
    ]
