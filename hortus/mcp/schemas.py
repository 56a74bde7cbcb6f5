"""Checks a call's arguments against the tool's JSON Schema, so that nobody is asked to approve an invalid call."""

from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator, SchemaError, exceptions, validators  # type: ignore[import-untyped]
from referencing import Registry
from referencing.exceptions import Unresolvable

from contracts.errors import Rejected
from contracts.messages import ToolSchema


def check_arguments(tool: ToolSchema, arguments: dict[str, Any]) -> None:
    """Raises `Rejected` for invalid arguments. If the schema itself is invalid, the check is left to the server."""
    validator = validators.validator_for(tool.parameters, default=Draft202012Validator)
    with suppress(SchemaError, Unresolvable):
        validator.check_schema(tool.parameters)
        # The empty registry stops the validator from fetching a URL that a `$ref` names.
        faults = validator(tool.parameters, registry=Registry()).iter_errors(arguments)
        if fault := exceptions.best_match(faults):
            raise Rejected("invalid_arguments", f"{fault.message[:500]} - at `{fault.json_path[:200]}`.")
