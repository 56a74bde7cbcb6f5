"""Inspects a user's file to find its evaluators. The file's code runs only in a child process."""

from collections.abc import Container, Sequence
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from bus import foundry
from contracts.errors import InvalidInput, alternatives
from contracts.evaluators import Evaluator, Inspect, Inspection, Parameters, Remark
from workers.redaction import stored_text
from workers.registrar import sources, static_analysis, suggestions
from workers.registrar.probe import Prober
from workers.registrar.static_analysis import Usage
from workers.usercode.subprocesses.parent import Child, Signature


def inspect(asked: Inspect, registered: Sequence[Evaluator]) -> Inspection:
    source = asked.source or sources.gather(Path(asked.path), asked.working_dir)
    tree = sources.tree_of(source)
    functions = dict.fromkeys(asked.only if asked.source else ()) | static_analysis.definitions(tree)
    usages = {name: static_analysis.usage(function) for name, function in functions.items()}
    with closing(Child(source, import_timeout_s=asked.timeout_s, quiet=True)) as child:
        survey = child.survey(list(usages))
        if unseen := set(survey.modules) - source.files.keys():
            source = sources.gather(Path(asked.path), asked.working_dir, also=unseen)
        _require_all(asked, survey.callables)
        blank = Evaluator(
            evaluator_id="blank",
            function="",
            path=source.path,
            source_hash=foundry.source_hash(source),
            file_hashes=source.hashes(),
        )
        decorators, earlier = static_analysis.decorators(tree), {each.origin: each for each in registered}
        candidates, skipped = [], []
        warnings = [Remark(asked.only[0], text) for text in survey.warnings]
        with closing(Prober(source, child, survey.lengths, asked.timeout_s, asked.at or ())) as prober:
            for name, signature in survey.callables.items():
                usage = usages[name]
                if reason := _why_not(signature, usage) or _why_unwanted(name, asked.only, decorators):
                    skipped.append(Remark(name, reason))
                    continue
                found = _first_guess(blank, name, signature, usage)
                if asked.probe:
                    is_known = usage.is_all or usage.is_accessor or found.arguments == "scalars"
                    length = found.dimension or usage.length or (2 if is_known else 1)
                    found, warning = prober.probe(found, first_length=length, is_known=is_known)
                    warnings += [Remark(name, stored_text(warning))] if warning else []
                found = replace(found, purpose=suggestions.purpose_of(found, usage))
                candidates.append(_with_earlier_answers(found, earlier.get(found.origin)))
    candidates = suggestions.with_free_ids(candidates, registered)
    return Inspection(
        source=source, candidates=tuple(candidates), skipped=tuple(skipped), warnings=tuple(warnings)
    )


def _require_all(asked: Inspect, callables: dict[str, Signature]) -> None:
    for name in asked.only:
        if name not in callables:
            raise InvalidInput(
                "unknown_function",
                f"{asked.path} defines no function {name}. {alternatives(name, callables)}",
            )


def _why_not(signature: Signature, usage: Usage) -> str | None:
    if signature.takes_none:
        return "It takes no point."
    if signature.is_lazy:
        return "It is async or a generator, and so returns no number."
    if further := [*(signature.required[1:] if usage.length else ()), *signature.required_keywords]:
        names = ", ".join(further)
        return f"Besides the point it needs {names}. Give that a default, or use functools.partial."
    return None


def _why_unwanted(name: str, only: Sequence[str], decorators: Container[str]) -> str | None:
    if only:
        return None if name in only else "It was not asked for."
    if name in decorators:
        return "It is a decorator."
    if name == "main" or name.startswith("_"):
        return "Its name marks it as a helper. Name it in --only to register it."
    return None


def _first_guess(blank: Evaluator, name: str, signature: Signature, usage: Usage) -> Evaluator:
    guess = replace(blank, evaluator_id=suggestions.short_id(name), function=name, description=signature.doc)
    guess = replace(guess, parameters=Parameters(tuple(signature.required), tuple(signature.optional)))
    required = len(signature.required) or usage.required  # A decorator's *args may hide them.
    if not usage.length and (required > 1 or (signature.takes_float and not usage.is_starred)):
        return replace(guess, arguments="scalars", dimension=required or 1)
    if usage.is_starred and not signature.required:
        guess = replace(guess, arguments="scalars")
    if usage.is_accessor or not usage.length:
        return guess
    return replace(guess, dimension=usage.length, dimension_is_minimum=not usage.is_exact)


def _with_earlier_answers(found: Evaluator, earlier: Evaluator | None) -> Evaluator:
    """Reuses what a person confirmed earlier: all of it if the file is unchanged, else the id and the purpose."""
    if earlier is None:
        return found
    if earlier.source_hash == found.source_hash and (earlier.output or not found.output):
        return replace(earlier, parameters=found.parameters, version=0, registered_at="")
    return replace(found, evaluator_id=earlier.evaluator_id, purpose=earlier.purpose)
