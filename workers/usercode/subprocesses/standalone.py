"""Imports a stored copy of a user's file, and calls its functions.

For a registered file this needs only NumPy: a copy of it in `.paola_data/` lets the wrappers there work without Hortus.
"""

import base64
import dataclasses
import importlib
import inspect
import json
import math
import os
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from importlib.abc import SourceLoader
from importlib.machinery import ModuleSpec, PathFinder
from importlib.readers import FileReader
from importlib.util import find_spec, module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

import numpy as np

Given = Sequence[float] | Mapping[str, Any]


class BadResult(ValueError):
    """A function returned something that cannot be optimised. The message follows the function's name."""

    def __init__(self, code: str, message: str) -> None:
        super().__init__(message)
        self.code = code


class _ScriptStarts(BaseException):
    """A script with no `__main__` guard has reached the line that starts its solve."""


class Copy(SourceLoader):
    """Finds and loads the stored modules. They keep their original paths, and so find their data there."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        self.path = Path(source["path"])
        self.files = {
            Path(path): zlib.decompress(base64.b64decode(data)) for path, data in source["files"].items()
        }
        self.root = next(folder for folder in self.path.parents if folder / "__init__.py" not in self.files)
        self._folders = [str(self.root), str(self.path.parent)]
        self._modules: dict[str, ModuleType] = {}
        self._is_loading = False
        self._package = ".".join(self.path.parent.relative_to(self.root).parts)
        self._name = self.path.stem.replace(".", "_")
        # As in Python, a module beside the file hides a library of its name. The file itself does not, be it
        # called signal.py, and nor does a module inside its package.
        beside = self._names_in(self.path.parent)
        self._libraries = set(filter(_is_importable, beside if self._package else [self._name]))
        self._libraries -= {self._package.partition(".")[0]}
        stored = beside | self._names_in(self.root)
        self._own_names = stored - self._libraries - set(sys.builtin_module_names)

    @contextmanager
    def active(self) -> Iterator[None]:
        """Makes the copy's modules importable inside the block only, so two copies may each have a `settings`."""
        hidden = {name: sys.modules.pop(name) for name in list(sys.modules) if self._owns(name)}
        sys.modules.update(self._modules)
        path, sys.path = sys.path, [*sys.path, *self._folders]
        finder: Any = self
        sys.meta_path.insert(sys.meta_path.index(PathFinder), finder)
        try:
            yield
        finally:
            sys.meta_path.remove(finder)
            self._folders = [folder for folder in sys.path if folder not in path]
            for name, module in list(sys.modules.items()):
                if self._owns(name) or getattr(module, "__dict__", {}).get("__loader__") is self:
                    self._modules[name] = sys.modules.pop(name)
            sys.modules.update(hidden)
            sys.path = path

    def load(self) -> ModuleType:
        if self._package:
            package = importlib.import_module(self._package)
            if self._name == "__init__":
                return package
            name = f"{self._package}.{self._name}"
        else:
            name = f"evaluators_in_{self._name}" if self._name in self._libraries else self._name
        if name not in sys.modules:
            sys.modules[name] = module = module_from_spec(self._spec(name, self.path))
            self._is_loading = True
            with suppress(_ScriptStarts):
                exec(self.source_to_code(self.files[self.path], self.path), vars(module))
            self._is_loading = False
        return sys.modules[name]

    def stop_script(self) -> None:
        """Hortus calls this before it starts any run. A script that is being imported for its functions stops there."""
        if self._is_loading:
            raise _ScriptStarts

    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        if name in self._libraries:
            return None
        for folder in sys.path if path is None else path:
            stem = Path(os.path.normpath(Path(folder, name.rpartition(".")[2]).absolute()))
            for file in (stem / "__init__.py", stem.with_name(f"{stem.name}.py")):
                if file in self.files:
                    return self._spec(name, file)
            if any(stem in file.parents for file in self.files):  # A package with no __init__.py.
                spec = ModuleSpec(name, None, is_package=True)
                spec.submodule_search_locations = [str(stem)]
                return spec
        return None

    def get_filename(self, fullname: str) -> str:
        return str(sys.modules[fullname].__file__)

    def get_data(self, path: str) -> bytes:
        return self.files[Path(path)] if Path(path) in self.files else Path(path).read_bytes()

    def get_resource_reader(self, name: str) -> Any:
        return FileReader(SimpleNamespace(path=self.get_filename(name)))  # type: ignore[arg-type]

    def _spec(self, name: str, file: Path) -> ModuleSpec:
        folders = [str(file.parent)] if file.name == "__init__.py" else None
        spec = spec_from_file_location(name, file, loader=self, submodule_search_locations=folders)
        assert spec is not None
        return spec

    def _owns(self, name: str) -> bool:
        return name.partition(".")[0] in self._own_names

    def _names_in(self, folder: Path) -> set[str]:
        inside = (file.relative_to(folder) for file in self.files if folder in file.parents)
        return {file.parts[0].removesuffix(".py").replace(".", "_") for file in inside}


class CarriedCopy:
    """Loads functions with the values that they had when `hortus.solve` was called. This alone needs Hortus."""

    def __init__(self, source: Mapping[str, Any]) -> None:
        import msgspec

        from contracts.evaluators import StoredSource
        from workers.usercode.stored_code import StoredCode

        carried = msgspec.convert(source, StoredSource).carried()
        assert carried is not None
        self.code, self._functions = StoredCode(carried.bundle, carried.import_path), carried.functions
        self.active = self.code.active
        self.path, self.files = (
            Path(source["path"]),
            [Path(it.file) for it in carried.bundle.modules.values()],
        )

    def load(self) -> ModuleType:
        module = ModuleType("functions")
        vars(module).update({name: self.code.load(code) for name, code in self._functions.items()})
        return module


def copy_of(source: Mapping[str, Any]) -> Copy | CarriedCopy:
    return CarriedCopy(source) if "packed" in source else Copy(source)


def _is_importable(name: str) -> bool:
    return name in sys.modules or find_spec(name) is not None


def call(
    function: Callable[..., Any], arguments: str, x: Given, *, allows_gaps: bool = False
) -> dict[str, Any]:
    """Calls the function on a copy of `x`. Returns its `value`, and its `gradient` if it gave one.

    x: a point, or the values of the function's parameters by their names.
    allows_gaps: of several outputs, one that is no finite number becomes None, and does not fail the call.
    """
    if isinstance(x, Mapping):
        result = _call_by_name(function, x)
    else:
        result = function(*x) if arguments == "scalars" else function(np.array(x, dtype=np.float64))
    if type(result) in (tuple, list) and len(result) == 2 and _is_derivative(result[0], result[1], len(x)):
        gradient = _gradient(result[1], len(x), allows_gaps)
        return {"value": _value(result[0], allows_gaps), "gradient": gradient}
    return {"value": _value(result, allows_gaps)}


def _call_by_name(function: Callable[..., Any], values: Mapping[str, Any]) -> Any:
    if sys.version_info >= (3, 14):  # It would evaluate annotations that only a type checker can.
        as_text = importlib.import_module("annotationlib").Format.STRING
        parameters = inspect.signature(function, annotation_format=as_text).parameters.values()
    else:
        parameters = inspect.signature(function).parameters.values()
    in_place = [it.name for it in parameters if it.kind == it.POSITIONAL_ONLY and it.name in values]
    keywords = {name: value for name, value in values.items() if name not in in_place}
    return function(*(values[name] for name in in_place), **keywords)


def _is_derivative(values: Any, slopes: Any, length: int) -> bool:
    """Whether the two parts of a result are a value and its gradient, or several values and their Jacobian."""
    if isinstance(values, Mapping) or isinstance(slopes, Mapping):
        return isinstance(values, Mapping) and isinstance(slopes, Mapping) and slopes.keys() <= values.keys()
    values, slopes = (np.asarray(_dense(part), dtype=object) for part in (values, slopes))
    if values.ndim <= 1 and slopes.shape == (values.size, length):
        return True
    if values.ndim == 1 and slopes.shape == (length, values.size):
        raise BadResult(
            "evaluator_bad_result",
            f"returned a Jacobian of shape {slopes.shape}, which must be transposed to have a row for each value,",
        )
    return bool(values.size == 1 and slopes.shape == (length,) and (length > 1 or values.ndim == 0))


def _dense(matrix: Any) -> Any:
    return matrix.toarray() if hasattr(matrix, "toarray") else matrix


def _gradient(slopes: Any, length: int, allows_gaps: bool) -> Any:
    """Returns a list with a number for each variable, a list of such rows, or a dict of either."""
    if isinstance(slopes, Mapping):
        return {str(key): _gradient(item, length, allows_gaps) for key, item in slopes.items()}
    flat = _floats(_dense(slopes), " in its gradient", allows_gaps)
    rows = [flat[first : first + length] for first in range(0, len(flat), length)]
    return rows[0] if len(rows) == 1 else rows


def _value(result: Any, allows_gaps: bool) -> Any:
    if dataclasses.is_dataclass(result):
        result = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    elif hasattr(result, "_asdict"):
        result = result._asdict()
    if isinstance(result, Mapping):
        named = {str(key): item for key, item in result.items() if not isinstance(item, str)}
        if named:
            return {key: _numbers(item, f" for {key!r}", allows_gaps) for key, item in named.items()}
    value = _numbers(result, "", allows_gaps)
    return _numbers(result, "", False) if value is None else value  # A lone gap raises, with its cause.


def _numbers(result: Any, where: str, allows_gaps: bool) -> float | list[float | None] | None:
    floats = _floats(result, where, allows_gaps)
    return floats[0] if len(floats) == 1 else floats


def _floats(result: Any, where: str, allows_gaps: bool) -> list[float | None]:
    if isinstance(result, np.ndarray):
        result = result.tolist()
    if isinstance(result, list | tuple) and result:
        return [number for item in result for number in _floats(item, where, allows_gaps)]
    if np.ndim(result) and np.size(result):  # A tensor, or a Series.
        return _floats(np.asarray(result), where, allows_gaps)
    try:
        return [_float(result, where)]
    except BadResult as error:
        if allows_gaps and (where or error.code != "evaluator_bad_result"):
            return [None]
        raise


def _float(result: Any, where: str) -> float:
    if result is None:
        raise BadResult("evaluator_returned_none", f"returned None{where}")
    if not hasattr(result, "__float__") or isinstance(result, str | np.complexfloating):
        raise BadResult("evaluator_bad_result", f"returned {result!r:.80}{where}, which is no real number,")
    if not math.isfinite(number := float(result)):
        raise BadResult("evaluator_not_finite", f"returned {'NaN' if math.isnan(number) else number}{where}")
    return number


def wrap(source_file: Path, metadata: Mapping[str, Any]) -> Callable[[Any], Any]:
    """Returns the function that `metadata` names, with a dimension check, to be called in the caller's process."""
    copy = copy_of(json.loads(source_file.read_bytes()))
    with copy.active():
        function = getattr(copy.load(), metadata["source_function"])
    dimension, is_minimum = metadata["dimension"], metadata["dimension_is_minimum"]

    def evaluate(x: Any) -> Any:
        point = np.asarray(x, dtype=np.float64).ravel().tolist()
        if dimension and (len(point) < dimension if is_minimum else len(point) != dimension):
            expected = f"{dimension}D input{' or more' if is_minimum else ''}"
            raise ValueError(f"Expected {expected}, got {len(point)}D: the dimension of x is wrong.")
        try:
            with copy.active():
                return call(function, metadata["arguments"], point)["value"]
        except BadResult as error:
            raise ValueError(f"{metadata['source_function']} {error} at x = {point}.") from None

    return evaluate
