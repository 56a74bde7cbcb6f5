"""Random programs whose globals share and contain each other. A worker must get the same web of objects."""

import importlib
import random
import sys

import numpy as np
import pytest
from scipy import stats

from hortus.spec.bundle.bundler import Bundler
from hortus.spec.code_refs import code_of
from workers.usercode.fingerprints import variable_fingerprint
from workers.usercode.stored_code import StoredCode

PRELUDE = """
import functools
from collections import defaultdict, namedtuple
from dataclasses import dataclass

import msgspec

Pair = namedtuple("Pair", "left right")

class Record(msgspec.Struct):
    item: object

@dataclass
class Box:
    item: object

    def get(self):
        return self.item

def named():
    return 1

@functools.cache
def cached():
    return 2

def closure(item):
    return lambda: item

def default(item):
    return lambda item=item: item

def twins(item):
    def first(): return item
    def second(): return item
    return [first, second]

def shape(value, seen):
    if isinstance(value, list | dict | Box | Record):
        if id(value) in seen:
            return f"again {seen[id(value)]}"
        seen[id(value)] = len(seen)
    match value:
        case list() | tuple():
            return type(value).__name__, [shape(each, seen) for each in value]
        case dict():
            return {key: shape(each, seen) for key, each in value.items()}
        case Box() | Record():
            return type(value).__name__, shape(value.item, seen)
        case functools.partial():
            return "partial", shape(value.args, seen)
        case type():
            return value is Box
    return ("call", value is named, value is cached, shape(value(), seen)) if callable(value) else value
"""
MAKERS = [
    *(
        "[{}]",
        "[{}, {}]",
        "({}, {})",
        "dict(a={}, b={})",
        "defaultdict(lambda: 0, a={})",
        "Box({})",
        "Box({}).get",
    ),
    *(
        "Record({})",
        "Pair({}, {})",
        "closure({})",
        "twins({})",
        "default({})",
        "functools.partial(print, {}, [])",
    ),
]


def program(seed):
    """A module, and what its caller then does to it. Some globals go, so that their objects have no name."""
    rng, names, lines = random.Random(seed), ["named", "cached", "Box"], ["g = []"]
    lists = ["g"]
    for number in range(rng.randint(2, 8)):
        maker = rng.choice(MAKERS)
        lines.append(f"g{number} = {maker.format(*rng.choices([*names, *lists, '7'], k=2))}")
        (lists if maker.startswith("[") else names).append(f"g{number}")
    names += lists
    changes = [f"{rng.choice(lists)}.append({rng.choice(names)})" for _ in range(rng.randint(0, 3))]
    read = rng.sample(names, rng.randint(2, len(names)))
    changes += [f"del {name}" for name in names[3:] if name not in read and rng.random() < 0.5]
    value = f"def value():\n    return shape([{', '.join(read)}], {{}})"
    return "\n".join([PRELUDE, *lines, value]), "\n".join(changes)


@pytest.mark.timeout(20)
@pytest.mark.parametrize("first", range(0, 150, 50))
def test_a_worker_gets_the_same_web_of_objects(first, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(tmp_path)
    for seed in range(first, first + 50):
        source, changes = program(seed)
        (tmp_path / f"web{seed}.py").write_text(source)
        importlib.invalidate_caches()
        module = importlib.import_module(f"web{seed}")
        exec(changes, vars(module))

        reference = code_of(module.value, bundler := Bundler())
        loaded = StoredCode(bundler.build()).load(reference)

        assert loaded is not module.value
        assert loaded() == module.value(), f"{source.removeprefix(PRELUDE)}\n{changes}"
        del sys.modules[module.__name__]


def test_a_draw_from_a_global_generator_is_no_change_to_what_uses_it():
    values = [random.uniform, np.random.normal, stats.norm, stats.norm(0, 1)]
    before = list(map(variable_fingerprint, values))
    random.random(), np.random.random()
    assert list(map(variable_fingerprint, values)) == before
    assert variable_fingerprint(stats.norm(0, 2)) not in before


@pytest.mark.parametrize(
    "record",
    [
        "@dataclasses.dataclass\nclass Order",
        "@dataclasses.dataclass(kw_only=True)\nclass Order",
        "class Order(msgspec.Struct)",
        "class Order(pydantic.BaseModel)",
        "class Order(typing.NamedTuple)",
    ],
)
def test_another_default_is_a_change_to_a_record(record):
    def fingerprint(default):
        names = {"__name__": __name__}
        exec(f"import dataclasses, msgspec, pydantic, typing\n{record}:\n    size: int = {default}", names)
        return variable_fingerprint(names["Order"])

    assert fingerprint(1) == fingerprint(1) != fingerprint(2)
