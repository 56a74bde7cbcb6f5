"""Reading a module's source: what its statements bind and read, and keys that find them again after an edit."""

import ast
import dis
from collections import Counter
from collections.abc import Iterable, Iterator
from functools import lru_cache
from hashlib import blake2b
from types import CodeType
from typing import TypeGuard

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef

_SCOPES = (*Definition.__args__, ast.Lambda, ast.ListComp, ast.SetComp, ast.DictComp, ast.GeneratorExp)
_COMMAND_LINE = {"argv", "parse_args", "parse_known_args", "parse_intermixed_args", "docopt"}
_FILE_WRITERS = {
    *("mkdir", "makedirs", "rmtree", "rmdir", "unlink", "touch", "write_text", "write_bytes", "copytree"),
    *("to_csv", "to_parquet", "savefig", "savetxt"),
}
# These build a LangGraph graph. Calls of other methods are not repeated, since they may have an effect or a price.
_GRAPH_BUILDERS = {
    *("add_node", "add_edge", "add_conditional_edges", "add_sequence"),
    *("set_entry_point", "set_conditional_entry_point", "set_finish_point"),
}
# Compiling a notebook one statement at a time gives other instructions for these, to the same effect.
_SAME_AS = {"LOAD_METHOD": "LOAD_ATTR"}
_NO_EFFECT = {"EXTENDED_ARG", "NOP", "PUSH_NULL"}
_STORES_LINE = "STORE_NAME", "__firstlineno__"


def in_own_scope(node: ast.AST) -> Iterator[ast.AST]:
    """The node and all below it, without entering functions, classes or comprehensions."""
    yield node
    for child in () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node):
        yield from in_own_scope(child)


def bound_names(statement: ast.stmt) -> list[str]:
    names = []
    for node in in_own_scope(statement):
        if isinstance(node, Definition):
            names.append(node.name)
        elif isinstance(node, ast.alias):
            names.append(node.asname or node.name.partition(".")[0])
        elif isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            names.append(node.id)
    return list(dict.fromkeys(names))


def changed_names(statement: ast.stmt) -> set[str]:
    """The names whose objects it assigns into, as `config` in `config["rate"] = 5`, registers with, or builds."""
    parts = [node for node in in_own_scope(statement) if isinstance(node, ast.Attribute | ast.Subscript)]
    targets = [node for node in parts if not isinstance(node.ctx, ast.Load)]
    builders = [node for node in parts if getattr(node, "attr", "") in _GRAPH_BUILDERS]
    return set(map(root_name, [*targets, *builders, *getattr(statement, "decorator_list", ())]))


def root_name(node: ast.AST) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript | ast.Call):
        node = node.func if isinstance(node, ast.Call) else node.value
    return node.id if isinstance(node, ast.Name) else ""


def words_in(nodes: Iterable[ast.AST]) -> set[str]:
    """The names and attributes among the nodes."""
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in nodes} - {""}


def is_guard(statement: ast.stmt) -> TypeGuard[ast.If]:
    return isinstance(statement, ast.If) and ast.unparse(statement.test) in (
        "__name__ == '__main__'",
        "'__main__' == __name__",
    )


def command_line_statements(tree: ast.Module) -> set[ast.stmt]:
    """Those that read the command line or ask for input, by themselves or through one of the module's functions."""
    functions = (node for node in tree.body if isinstance(node, ast.FunctionDef))
    readers = _COMMAND_LINE | {each.name for each in functions if words_in(ast.walk(each)) & _COMMAND_LINE}

    def reads(statement: ast.stmt) -> bool:
        nodes = [] if isinstance(statement, Definition) else list(ast.walk(statement))
        called = (
            node.func for node in nodes if isinstance(node, ast.Call) and isinstance(node.func, ast.Name)
        )
        return bool(words_in(nodes) & readers) or "input" in words_in(called)

    return {each for each in keyed(tree).values() if reads(each)}


def may_repeat(statement: ast.stmt, source: bytes) -> bool:
    """Whether a worker may run one of those. Nobody would answer a question, and a `FileType` empties its file."""
    return b"FileType" not in source and "input" not in words_in(ast.walk(statement))


def only_writes_files(statement: ast.stmt) -> bool:
    """Whether it is a simple statement that makes, fills or deletes a file. The caller has done that already."""

    def writes(call: ast.Call) -> bool:
        modes = [*call.args[-2:], *(each.value for each in call.keywords if each.arg == "mode")]
        texts = {mode.value for mode in modes if isinstance(mode, ast.Constant)}
        name = words_in([call.func])
        return bool(name & _FILE_WRITERS or (name == {"open"} and texts & {"w", "wb", "w+", "x"}))

    calls = (node for node in in_own_scope(statement) if isinstance(node, ast.Call))
    return isinstance(statement, ast.Expr | ast.Assign | ast.With) and any(map(writes, calls))


def keyed(tree: ast.Module) -> dict[str, ast.stmt]:
    """Each statement outside functions and classes. Its key is what it assigns, and how many did so before it."""
    seen, found = Counter[str](), {}
    for node in in_own_scope(tree):
        if isinstance(node, ast.stmt):
            label = f"{type(node).__name__} {','.join([*bound_names(node), *sorted(changed_names(node))])}"
            found[f"{label} {seen[label]}"] = node
            seen[label] += 1
    return found


def functions_in(module: CodeType) -> dict[str, CodeType]:
    """All the code inside a module. Its key is its qualified name, and how many had that name before it."""
    seen, found = Counter[str](), {}
    for code in nested(module):
        found[f"{code.co_qualname} {seen[code.co_qualname]}"] = code
        seen[code.co_qualname] += 1
    return found


def nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested(constant)


@lru_cache(maxsize=4096)
def code_digest(code: CodeType) -> str:
    """The same for code that does the same, whichever file and line it is on."""

    def argument(instruction: dis.Instruction) -> object:
        value = instruction.argval
        if isinstance(value, CodeType):
            return code_digest(value)
        if instruction.opcode in dis.hasjrel:
            return None
        return sorted(map(repr, value)) if isinstance(value, frozenset) else value

    steps = [each for each in dis.get_instructions(code) if each.opname not in _NO_EFFECT]
    # Since Python 3.13, a class's body stores its own line.
    lines = {place - 1 for place, each in enumerate(steps) if (each.opname, each.argval) == _STORES_LINE}
    steps = [each for place, each in enumerate(steps) if place not in lines]
    text = repr(
        [code.co_varnames, *((_SAME_AS.get(each.opname, each.opname), argument(each)) for each in steps)]
    )
    return blake2b(text.encode(errors="replace"), digest_size=12).hexdigest()
