"""Cut a function out of its module, with all that it needs, as source that stands alone."""

import ast
import copy
import dis
import inspect
import re
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from importlib.util import resolve_name
from types import CodeType, ModuleType
from typing import Any


class CannotSlice(Exception):
    """The code cannot stand alone in one file. The message says why."""


class _Lean(ast.NodeTransformer):
    """Drops docstrings and annotations, and `with framework()` unless it is wanted."""

    def __init__(self, watching: bool, ours: bool) -> None:
        self._watching, self._ours = watching, ours

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.body = _without_docstring(node)
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = [
            self._field(each) if isinstance(each, ast.AnnAssign) else self.visit(each)
            for each in _without_docstring(node)
        ]
        return node

    def _field(self, node: ast.AnnAssign) -> ast.AnnAssign:
        """Make a field's type `object`, or it would bring in all the classes that it names."""
        if self._ours and not re.match("KW_ONLY|ClassVar", ast.unparse(node.annotation)):
            node.annotation = ast.Name("object")
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(
            ast.Assign([node.target], self.visit(node.value)), node
        )

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        node.items = [each for each in node.items if not self._is_idle(each.context_expr)]
        return node if node.items else node.body

    def _is_idle(self, manager: ast.expr) -> bool:
        call = ast.unparse(manager)
        return call == "framework()" or (call.startswith("framework(") and not self._watching)


@cache
def _lean(node: ast.stmt, *, watching: bool, ours: bool) -> str:
    return ast.unparse(_Lean(watching, ours).visit(copy.deepcopy(node)))


def _without_docstring(node: ast.FunctionDef | ast.ClassDef) -> list[ast.stmt]:
    return (node.body[1:] if ast.get_docstring(node) else node.body) or [ast.Pass()]


def _globals_read(code: CodeType) -> Iterator[str]:
    for instruction in dis.get_instructions(code):
        if instruction.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
            yield instruction.argval
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _globals_read(constant)


@cache
def _statements(module: ModuleType) -> list[ast.stmt]:
    return ast.parse(inspect.getsource(module)).body


@cache
def _bound(node: ast.stmt) -> list[str]:
    if isinstance(node, ast.FunctionDef | ast.ClassDef):
        return [node.name]
    if isinstance(node, ast.Import | ast.ImportFrom):
        return [alias.asname or alias.name.partition(".")[0] for alias in node.names]
    if isinstance(node, ast.Assign | ast.AnnAssign):
        names = (each for each in ast.walk(node) if isinstance(each, ast.Name))
        return [name.id for name in names if isinstance(name.ctx, ast.Store)]
    return []


@dataclass
class Slice:
    """Definitions in an order that runs. Ours are copied; the rest is imported."""

    watching: bool
    stand_ins: dict[str, str]  # short source for helpers whose bookkeeping a script does not need
    imports: set[str] = field(default_factory=set)
    definitions: list[str] = field(default_factory=list)
    _names: dict[str, str] = field(default_factory=dict)  # each with the source that binds it
    _done: set[tuple[str, str]] = field(default_factory=set)

    def add(self, function: Any) -> str:
        self._add(sys.modules[function.__module__], function.__name__)
        return function.__name__

    def calls(self, name: str) -> bool:
        """Whether any definition so far calls the function or class of this name."""
        return any(re.search(rf"(?<!class )(?<!def )\b{name}\(", each) for each in self.definitions)

    def _add(self, module: ModuleType, name: str) -> None:
        if (module.__name__, name) in self._done:
            return
        self._done.add((module.__name__, name))
        bound = {each for node in _statements(module) for each in _bound(node)}
        if "*" in bound and name not in bound and name in vars(module):
            raise CannotSlice(f"its target gets {name} by `import *`")
        for node in _statements(module):
            if name in _bound(node):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self._import(module, node, name)
                else:
                    self._define(module, name, node)

    def _import(self, module: ModuleType, node: ast.Import | ast.ImportFrom, name: str) -> None:
        alias, source = node.names[_bound(node).index(name)], ""
        if isinstance(node, ast.ImportFrom):
            source = resolve_name("." * node.level + (node.module or ""), module.__package__)
        if not source and alias.name.partition(".")[0] == "pixelproof":
            raise CannotSlice(f"its target imports the whole of {alias.name}, not single names")
        if source.partition(".")[0] == "pixelproof":
            self._add(sys.modules[source], alias.name)
            if name != alias.name:
                self._bind(name, alias.name)
                self.definitions.append(f"{name} = {alias.name}")
        else:
            statement = f"import {ast.unparse(alias)}"
            self.imports.add(f"from {source} {statement}" if source else statement)
            self._bind(name, f"{source} {alias.name.partition('.')[0]}")

    def _define(self, module: ModuleType, name: str, node: ast.stmt) -> None:
        ours = module.__name__.startswith("pixelproof.")
        text = self.stand_ins.get(name) if ours else None
        text = text or _lean(node, watching=self.watching, ours=ours)
        for needed in _globals_read(compile(text, name, "exec")):
            self._add(module, needed)
        self._bind(name, text)
        if text not in self.definitions:
            self.definitions.append(text)

    def _bind(self, name: str, source: str) -> None:
        """Refuse two things of one name: a check might give way to a function of the target."""
        if self._names.setdefault(name, source) != source:
            raise CannotSlice(f"the name {name} would have two meanings in it")
