"""Programs as people write them. Each defines `value()`, and `check()` insists that a worker gets the same from it."""

from textwrap import dedent, indent

PROBE = """
import hortus

class Seen(hortus.Event):
    text: str

class Probe(hortus.World[str]):
    events = (Seen,)

    def initial(self, context):
        return ""

    def observe(self, state, actor_id):
        return state

    def end_tick(self, state, context):
        return [Seen(repr(value()))]

    def evolve(self, state, event, actor_id):
        return event.text

def probe(**options):
    spec = hortus.RunSpec(world=Probe(), agents=[hortus.Agent("a")], max_ticks=1)
    return hortus.run(spec, progress=False, **options)

def check(**options):
    run = probe(**options)
    assert run.status == "finished", run.waiting
    logged = next(event.payload["text"] for event in run.events() if event.kind == "SEEN")
    assert logged == run.state == repr(value()), (logged, run.state, value())
    print(logged)
"""

# Each has its statements, and what they print.
PROGRAMS = {
    "a loop over a global": (
        """
        def value(): return rate * 2
        for rate in (1, 5):
            check()
        """,
        "2 10",
    ),
    "a global that a function sets": (
        """
        rate = 1
        def value(): return rate
        def main():
            global rate
            rate = 7
            check()
        main()
        """,
        "7",
    ),
    "containers that are changed later, under two names": (
        """
        prices = {"tea": [1]}
        tea = prices["tea"]
        def value(): return prices, tea is prices["tea"]
        tea.append(2)
        prices["jam"] = {3}
        check()
        """,
        "({'tea': [1, 2], 'jam': {3}}, True)",
    ),
    "an attribute of a class or an instance": (
        """
        from dataclasses import dataclass
        @dataclass
        class Settings:
            rate: int = 1
        class Shop:
            fee = 1
        settings = Settings()
        def value(): return settings.rate, Shop.fee
        settings.rate, Shop.fee = 4, 9
        check()
        """,
        "(4, 9)",
    ),
    "a generator with no seed": (
        """
        import random
        import numpy as np
        weights, pick = np.random.default_rng().random(3), random.random()
        first = float(weights[0] + pick)
        def value(): return float(weights[0] + pick) == first
        check()
        """,
        "True",
    ),
    "closures, lambdas, partials and defaults": (
        """
        from functools import partial
        def times(n):
            return lambda x: x * n
        n = 3
        def plus(x, n=n): return x + n
        n = 4
        steps = [times(n), partial(pow, exp=2), plus]
        def value(): return [step(5) for step in steps]
        check()
        """,
        "[20, 25, 8]",
    ),
    "a function that is called, and is in a table too": (
        """
        def tax(x): return x // 10
        RULES = {"tax": tax}
        def value(): return tax(50), RULES["tax"](70)
        check()
        """,
        "(5, 7)",
    ),
    "two closures over one list": (
        """
        def ledger():
            entries = []
            return lambda x: entries.append(x), lambda: entries, lambda: sum(entries)
        book = ledger()
        def value(): return book[1](), book[2]()
        book[0](4)
        check()
        """,
        "([4], 4)",
    ),
    "a function that is defined again": (
        """
        def value(): return "old"
        check()
        def value(): return "new"
        check()
        """,
        "'old' 'new'",
    ),
    "a registry that a decorator fills, and a cache": (
        """
        import functools
        rules = {}
        def rule(function):
            rules[function.__name__] = function
            return function
        @rule
        @functools.cache
        def double(x): return factor * x
        factor = 2
        def value(): return {name: each(4) for name, each in rules.items()}
        check()
        """,
        "{'double': 8}",
    ),
    "models, frames, paths, patterns and enums": (
        """
        import enum, pathlib, re
        import pandas, pydantic
        class Size(enum.Enum):
            BIG = 2
        class Config(pydantic.BaseModel):
            size: Size
            out: pathlib.Path
        config = Config(size=Size.BIG, out="out")
        table = pandas.DataFrame({"n": [1, 2]})
        table["m"] = table.n * 3
        word = re.compile("o+")
        def value(): return config.size is Size.BIG, word.findall(config.out.name), int(table.m.sum())
        check()
        """,
        "(True, ['o'], 9)",
    ),
    "a connection, a lock and two imports of one package": (
        """
        import sqlite3, threading
        import xml.dom.minidom
        import xml.sax.saxutils
        lock = threading.Lock()
        db = sqlite3.connect(":memory:", check_same_thread=False)
        def value():
            with lock:
                return db.execute("select 6").fetchone(), xml.sax.saxutils.escape("<"), xml.dom.minidom.__name__
        check()
        """,
        "((6,), '&lt;', 'xml.dom.minidom')",
    ),
    "clients that are made at their first use": (
        """
        import threading
        shared, by_name = None, {}
        def lock():
            global shared
            shared = shared or threading.Lock()
            return shared
        def value(): return lock().locked(), by_name.setdefault("a", threading.Lock()).locked()
        value()
        check()
        """,
        "(False, False)",
    ),
    "a global that is looked up by its name": (
        """
        def square(): return side * side
        def value(): return globals()[rule](), eval("rate + 1")
        rule, rate, side = "square", 5, 3
        check()
        """,
        "(9, 6)",
    ),
    "a setting of a helper module": (
        """
        import helper
        helper.RATE = 8
        helper.TABLE["b"] = 2
        def value(): return helper.total()
        check()
        """,
        "11",
    ),
    "settings that begin with a value from the environment": (
        """
        import os
        def setting(name, default): return os.environ.get(name, default)
        SEED, size = int(os.getenv("STUDY_SEED", "0")), setting("STUDY_SIZE", "small")
        RATE = float(os.getenv("STUDY_RATE", "1"))
        params = dict(seed=SEED, target=0)
        def value(): return params["target"], size, RATE
        params.update(target=5)
        def main():
            global size, RATE
            size, RATE = "big", 2.0
            check()
        main()
        """,
        "(5, 'big', 2.0)",
    ),
    "a logger, and a class's attribute named like pydantic's": (
        """
        import logging
        log = logging.getLogger(__name__)
        class Config:
            model_name = "small"
        def value():
            log.debug("Asked")
            return Config.model_name
        log.info("Starting")
        for Config.model_name in ("medium", "large"):
            check()
        """,
        "'medium' 'large'",
    ),
    "a module that an object holds": (
        """
        import helper
        class Rules:
            def __init__(self, settings): self.settings = settings
            def rate(self): return self.settings.RATE
        rules = Rules(helper)
        def value(): return rules.rate()
        setattr(helper, "RATE", 7)
        check()
        """,
        "7",
    ),
    "properties, class methods and static methods": (
        """
        from functools import cached_property
        class Till:
            only = None
            @classmethod
            def get(cls):
                cls.only = cls.only or cls()
                return cls.only
            @staticmethod
            def tax(x): return x * rate
            @property
            def total(self): return self.tax(self.cash)
            @cached_property
            def label(self): return f"at {rate}"
        rate = 2
        Till.get().cash = 5
        def value(): return Till.get().total, Till().label
        check()
        """,
        "(10, 'at 2')",
    ),
    "generic and abstract classes, and a registry of subclasses": (
        """
        import abc
        from typing import Generic, Protocol, TypeVar
        T = TypeVar("T")
        class Priced(Protocol[T]):
            def price(self) -> T: ...
        class Good(abc.ABC, Generic[T]):
            kinds = {}
            def __init_subclass__(cls):
                super().__init_subclass__()
                Good.kinds[cls.__name__] = cls
            def price(self): return 1
        class Tea(Good[int], Priced[int]):
            def price(self): return super().price() + fee
        fee = 3
        def value(): return {name: kind().price() for name, kind in Good.kinds.items()}
        check()
        """,
        "{'Tea': 4}",
    ),
    "a validator, and functions that a library's decorator holds": (
        """
        import functools, pydantic
        class Order(pydantic.BaseModel):
            count: int
            @pydantic.field_validator("count")
            @classmethod
            def capped(cls, count): return min(count, most)
        @functools.singledispatch
        def show(x): return "?"
        @show.register
        def _(x: int): return f"{x} {unit}"
        @show.register
        def _(x: str): return x
        orders = pydantic.TypeAdapter(list[Order])
        def value(): return show(orders.validate_python([{"count": 50}])[0].count), show("a")
        def main():
            global most, unit
            most, unit = 9, "kg"
            check()
        main()
        """,
        "('9 kg', 'a')",
    ),
    "a client under a second name, and one that is taken from a table": (
        """
        import threading
        made = threading.Lock()
        front = made
        doors = {"back": threading.Lock()}
        back = doors["back"]
        def value(): return front.locked(), back.locked()
        check()
        """,
        "(False, False)",
    ),
    "a class that a library makes, and an attribute with a setter": (
        """
        from dataclasses import make_dataclass
        Row = make_dataclass("Row", ["price"])
        class Cents:
            def __set__(self, owner, dollars): vars(owner)["price"] = 100 * dollars
        class Item:
            price = Cents()
        item = Item()
        item.price = 2
        def value(): return Row(item.price).price
        check()
        """,
        "200",
    ),
    "dicts whose items are attributes, and a mock": (
        """
        from unittest.mock import Mock
        class Dotted(dict):
            def __getattr__(self, name): return self[name]
        class Bunch(dict):
            def __init__(self): self.__dict__ = self
        dotted, bunch, service = Dotted(rate=1), Bunch(), Mock(return_value=4)
        def value(): return dotted.rate, bunch.rate, bunch["rate"], service()
        dotted["rate"], bunch.rate = 2, 3
        check()
        """,
        "(2, 3, 3, 4)",
    ),
    "functions of the generators that `seed` sets": (
        """
        import random
        import numpy as np
        from random import randint
        from numpy.random import choice
        DRAWS = {"python": random.randint, "numpy": np.random.choice}
        def seeded(draw, *arguments):
            random.seed(1), np.random.seed(1)
            return draw(*arguments)
        def value():
            python = {seeded(draw, 0, 10**9) for draw in (random.randint, randint, DRAWS["python"])}
            numpy = {seeded(draw, 10**9) for draw in (np.random.choice, choice, DRAWS["numpy"])}
            return len(python), len(numpy)
        check()
        """,
        "(1, 1)",
    ),
    "classes that are found as subclasses": (
        """
        class Rule:
            @classmethod
            def all(cls): return [cls, *(it for each in cls.__subclasses__() for it in each.all())]
            def fee(self): return 0
        class Flat(Rule):
            def fee(self): return rate
        class Double(Flat):
            def fee(self): return 2 * rate
        rate = 3
        def value(): return [each().fee() for each in Rule.all()]
        check()
        """,
        "[0, 3, 6]",
    ),
    "globals that are named in texts": (
        """
        import math
        import pandas as pd
        from math import floor
        formulas, prices, side = ["floor(math.pi * side)"], {"tea": 2}, 3
        order, HELLO_FR, language, limits = "prices['tea']", ["salut"], "FR", [1, 3]
        def calculate(): return eval(formulas[0]), eval(order)
        def greet(): return globals().get(f"HELLO_{language}")
        def count(): return len(pd.DataFrame({"a": [1, 2, 3]}).query("a in @limits"))
        def value(): return *calculate(), greet(), count()
        check()
        """,
        "(9, 2, ['salut'], 2)",
    ),
    "default factories and validators that read a global": (
        """
        from dataclasses import dataclass, field
        from typing import Annotated
        import helper, pydantic
        cash, most = 1, 1
        @dataclass
        class Purse:
            coins: int = field(default_factory=lambda: cash)
            rate: int = field(default_factory=lambda: helper.RATE)
        Capped = Annotated[int, pydantic.AfterValidator(lambda n: min(n, most))]
        class Order(pydantic.BaseModel):
            size: Capped
        cash, most, helper.RATE = 2, 3, 4
        def value(): return Purse().coins, Order(size=9).size, Purse().rate
        check()
        """,
        "(2, 3, 4)",
    ),
    "a default whose name has been used for something else since": (
        """
        from dataclasses import dataclass
        for size in (3, 4):
            pass
        @dataclass
        class Crate:
            holds: int = size
        size += 1
        def value(): return Crate().holds, size
        check()
        """,
        "(4, 5)",
    ),
    "a class from a factory": (
        """
        from collections import namedtuple
        def scaled(by):
            class Scale:
                def of(self, x): return x * by
            return Scale
        Triple = scaled(3)
        Point = namedtuple("Point", "x y")
        corner = Point(1, 2)
        def value(): return Triple().of(corner.y)
        check()
        """,
        "6",
    ),
}
HELPER = """
RATE, TABLE = 1, {"a": 1}

def total():
    return RATE + sum(TABLE.values())
"""


def plain(body):
    return PROBE + dedent(body)


def guarded(body):
    return f"{PROBE}\nif __name__ == '__main__':{indent(dedent(body), '    ')}"


def printed(result):
    return " ".join(result.stdout.splitlines())
