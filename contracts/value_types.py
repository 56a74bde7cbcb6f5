"""The types that `values.py` can take apart and put together again, each in one row.

A row names its type by import path, so no library is imported until one of its values is met. Stored runs
hold these names and the order of their parts, so a row may be added but never changed.
"""

import random
import re
from collections import Counter, OrderedDict, defaultdict, deque
from collections.abc import Callable, Iterable, Sequence
from datetime import date, datetime, time, timedelta, timezone
from functools import cached_property, partial
from importlib import import_module
from itertools import chain
from pathlib import Path
from types import MappingProxyType, MethodType
from typing import Any, NamedTuple


class Unsupported(TypeError):
    """A value cannot be rebuilt exactly. The message names its kind, as in "a sqlite3.Connection"."""


class ValueType(NamedTuple):
    """`make(*parts(value))` gives an equal value, after `fill` has added its `contents` if it has any.

    Contents are added to an object that already exists, so they may refer back to it.
    """

    parts: Callable[[Any], Iterable[Any]]
    make: Callable[..., Any]
    is_mutable: bool = False
    contents: Callable[[Any], Iterable[Any]] | None = None
    fill: Callable[[Any, list[Any]], object] | None = None


def _nothing(_value: Any) -> tuple[()]:
    return ()


def _getter(*names: str) -> Callable[[Any], list[Any]]:
    return lambda value: [getattr(value, name) for name in names]


def _lazy(module: str, name: str) -> Callable[..., Any]:
    return lambda *parts: getattr(import_module(module), name)(*parts)


def _text(module: str, name: str) -> ValueType:
    return ValueType(lambda value: [str(value)], _lazy(module, name))


def _set_items(mapping: Any, flat: Sequence[Any]) -> None:
    for key, value in zip(flat[::2], flat[1::2], strict=True):
        mapping[key] = value


def _mapping(make: Callable[..., Any], parts: Callable[[Any], Iterable[Any]] = _nothing) -> ValueType:
    return ValueType(parts, make, True, lambda value: chain.from_iterable(value.items()), _set_items)


def _array_parts(array: Any) -> list[Any]:
    if array.dtype.kind == "T" or (array.dtype.hasobject and array.dtype.names):
        raise Unsupported(f"an array of {array.dtype}")
    order = "F" if array.flags.f_contiguous and not array.flags.c_contiguous else "C"
    data = tuple(array.ravel(order)) if array.dtype.hasobject else array.tobytes(order)
    return [array.dtype.descr if array.dtype.names else array.dtype.str, array.shape, order, data]


def _array(dtype: Any, shape: tuple[int, ...], order: Any, data: Any) -> Any:
    import numpy as np

    flat = np.fromiter(data, object, len(data)) if isinstance(data, tuple) else np.frombuffer(data, dtype)
    return flat.reshape(shape, order=order).copy(order)


def _generator(state: dict[str, Any]) -> Any:
    import numpy as np

    bits = getattr(np.random, state["bit_generator"])()
    bits.state = state
    return np.random.Generator(bits)


def _with_state(generator: Any, method: str, state: Any) -> Any:
    getattr(generator, method)(state)
    return generator


def _graph_contents(graph: Any) -> list[Any]:
    """Its own dicts, since adding the edges again would put each node's neighbours in another order."""
    kept = {name: value for name, value in vars(graph).items() if name not in ("__networkx_cache__", "_succ")}
    return [{name: kept[name] for name in sorted(kept) if not is_cached_property(graph, name)}]


def _fill_graph(graph: Any, contents: list[Any]) -> None:
    for name, value in contents[0].items():
        setattr(graph, name, value)


def _index_parts(index: Any) -> list[Any]:
    return [index.to_numpy().copy(), _dtype(index), index.name, getattr(index, "freqstr", None)]


def _index(values: Any, dtype: Any, name: Any, freq: str | None) -> Any:
    import pandas

    index: Any = pandas.Index(values, dtype=dtype, name=name, tupleize_cols=False)
    return type(index)(index, freq=freq) if freq else index


def _dtype(column: Any) -> str:
    if str(column.dtype) == "category":
        raise Unsupported("a categorical column")
    return str(column.dtype)


def _frame_parts(frame: Any) -> list[Any]:
    columns = [frame.iloc[:, number] for number in range(frame.shape[1])]
    return [frame.index, frame.columns, *((column.to_numpy().copy(), _dtype(column)) for column in columns)]


def _frame(index: Any, names: Any, *columns: tuple[Any, str]) -> Any:
    series = {number: _series(index, values, dtype, None) for number, (values, dtype) in enumerate(columns)}
    return import_module("pandas").DataFrame(series, index=index).set_axis(names, axis=1)


def _series(index: Any, values: Any, dtype: str, name: Any) -> Any:
    return import_module("pandas").Series(values, index=index, dtype=dtype, name=name)


def is_cached_property(value: object, name: str) -> bool:
    return isinstance(getattr(type(value), name, None), cached_property)


_DAY, _TIME = ("year", "month", "day"), ("hour", "minute", "second", "microsecond", "tzinfo", "fold")

# By the top-level package of a type, and its name.
VALUE_TYPES: dict[str, ValueType] = {
    "list": ValueType(_nothing, list, True, iter, list.extend),
    "dict": _mapping(dict),
    "set": ValueType(_nothing, set, True, iter, set.update),
    "tuple": ValueType(iter, lambda *items: items),
    "frozenset": ValueType(iter, lambda *items: frozenset(items)),
    "int": ValueType(lambda number: [hex(number)], lambda text: int(text, 16)),  # For one past 64 bits.
    "str": ValueType(  # For one that is not valid Unicode.
        lambda text: [text.encode(errors="surrogatepass")], lambda data: data.decode(errors="surrogatepass")
    ),
    "complex": ValueType(_getter("real", "imag"), complex),
    "range": ValueType(_getter("start", "stop", "step"), range),
    "bytearray": ValueType(lambda data: [bytes(data)], bytearray, True),
    "mappingproxy": ValueType(lambda mapping: [dict(mapping)], MappingProxyType),
    "method": ValueType(_getter("__func__", "__self__"), MethodType),
    "functools.partial": ValueType(
        _getter("func", "args", "keywords"),
        lambda function, args, keywords: partial(function, *args, **keywords),
    ),
    "collections.OrderedDict": _mapping(OrderedDict),
    "collections.Counter": _mapping(Counter),
    "collections.defaultdict": _mapping(defaultdict, _getter("default_factory")),
    "collections.deque": ValueType(_getter("maxlen"), partial(deque, ()), True, iter, deque.extend),
    "datetime.date": ValueType(_getter(*_DAY), date),
    "datetime.time": ValueType(_getter(*_TIME), lambda *parts: time(*parts[:-1]).replace(fold=parts[-1])),
    "datetime.datetime": ValueType(
        _getter(*_DAY, *_TIME), lambda *parts: datetime(*parts[:-1]).replace(fold=parts[-1])
    ),
    "datetime.timedelta": ValueType(_getter("days", "seconds", "microseconds"), timedelta),
    "datetime.timezone": ValueType(lambda zone: zone.__getinitargs__(), timezone),
    "pydantic_core.TzInfo": ValueType(
        lambda zone: [zone.utcoffset(None).total_seconds()], _lazy("pydantic_core", "TzInfo")
    ),
    "zoneinfo.ZoneInfo": ValueType(_getter("key"), _lazy("zoneinfo", "ZoneInfo")),
    "decimal.Decimal": _text("decimal", "Decimal"),
    "fractions.Fraction": _text("fractions", "Fraction"),
    "uuid.UUID": _text("uuid", "UUID"),
    "pathlib.PosixPath": ValueType(lambda path: [str(path)], Path),
    "re.Pattern": ValueType(_getter("pattern", "flags"), re.compile),
    "types.SimpleNamespace": ValueType(
        _nothing,
        _lazy("types", "SimpleNamespace"),
        True,
        lambda space: [dict(vars(space))],
        lambda space, contents: vars(space).update(*contents),
    ),
    "random.Random": ValueType(
        lambda rng: [rng.getstate()], lambda state: _with_state(random.Random(), "setstate", state), True
    ),
    "numpy.ndarray": ValueType(_array_parts, _array, True),
    "numpy.generic": ValueType(
        lambda scalar: _array_parts(import_module("numpy").asarray(scalar)), lambda *parts: _array(*parts)[()]
    ),
    "numpy.Generator": ValueType(lambda rng: [rng.bit_generator.state], _generator, True),
    "numpy.RandomState": ValueType(
        lambda rng: [rng.get_state()],
        lambda state: _with_state(import_module("numpy.random").RandomState(), "set_state", state),
        True,
    ),
    "pandas.RangeIndex": ValueType(
        _getter("start", "stop", "step", "name"),
        lambda *parts: import_module("pandas").RangeIndex(*parts[:3], name=parts[3]),
    ),
    "pandas.Index": ValueType(_index_parts, _index),
    "pandas.DatetimeIndex": ValueType(_index_parts, _index),
    "pandas.Series": ValueType(
        lambda series: [series.index, series.to_numpy().copy(), _dtype(series), series.name], _series, True
    ),
    "pandas.DataFrame": ValueType(_frame_parts, _frame, True),
    **{
        f"networkx.{name}": ValueType(_nothing, _lazy("networkx", name), True, _graph_contents, _fill_graph)
        for name in ("Graph", "DiGraph", "MultiGraph", "MultiDiGraph")
    },
}


def type_name(kind: type) -> str:
    """The type's name in the table, which it need not be in."""
    package = kind.__module__.partition(".")[0]
    if package == "numpy" and any(base.__name__ == "generic" for base in kind.__mro__):
        return "numpy.generic"
    return kind.__qualname__ if package == "builtins" else f"{package}.{kind.__qualname__}"
