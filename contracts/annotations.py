"""Reading the annotations of users' code, which may name what only a type checker imports.

Since Python 3.14, reading annotations evaluates them. If that fails they are given as text, as they are under
`from __future__ import annotations`.
"""

import inspect
import sys
from collections.abc import Callable
from typing import Any

if sys.version_info >= (3, 14):
    from annotationlib import Format, get_annotations

    def annotations_of(thing: Callable[..., Any]) -> dict[str, Any]:
        try:
            return get_annotations(thing)
        except (NameError, AttributeError):
            return get_annotations(thing, format=Format.STRING)

    def signature_of(function: Callable[..., Any]) -> inspect.Signature:
        try:
            return inspect.signature(function)
        except (NameError, AttributeError):
            return inspect.signature(function, annotation_format=Format.STRING)

else:
    annotations_of, signature_of = inspect.get_annotations, inspect.signature
