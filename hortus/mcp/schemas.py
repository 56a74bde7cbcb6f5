"""Holding a call to its tool's JSON Schema, so that nobody is asked to approve a call that cannot be made."""

from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, exceptions, validators  # type: ignore[import-untyped]
from referencing import Registry
from referencing.exceptions import Unresolvable

from contracts.errors import Rejected
from contracts.messages import ToolSchema


def check_arguments(tool: ToolSchema, arguments: dict[str, Any]) -> None:
    """Where the schema itself is faulty, the server is left to judge."""
    validator = validators.validator_for(tool.parameters, default=Draft202012Validator)
    with suppress(SchemaError, Unresolvable):
        validator.check_schema(tool.parameters)
        # With no registry of its own, it would fetch whatever URL a `$ref` names.
        faults = validator(tool.parameters, registry=Registry()).iter_errors(arguments)
        if fault := exceptions.best_match(faults):
            raise Rejected("invalid_arguments", f"{fault.message[:500]} - at `{fault.json_path[:200]}`.")
