"""Cut a function out of its module, with all that it needs, as source that stands alone."""

import ast
import copy
import dis
import inspect
import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cache
from types import CodeType, ModuleType
from typing import Any


class _Lean(ast.NodeTransformer):
    """Drops docstrings and annotations, and `with framework()` unless it is wanted."""

    def __init__(self, watching: bool) -> None:
        self._watching = watching

    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        node.returns = None
        node.body = _without_docstring(node) or [ast.Pass()]
        return self.generic_visit(node)

    def visit_ClassDef(self, node: ast.ClassDef) -> ast.AST:
        node.body = _without_docstring(node)
        node.body = [n if isinstance(n, ast.AnnAssign) else self.visit(n) for n in node.body]
        return node

    def visit_arg(self, node: ast.arg) -> ast.AST:
        return ast.arg(node.arg)

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST | None:
        return node.value and ast.copy_location(
            ast.Assign([node.target], self.visit(node.value)), node
        )

    def visit_With(self, node: ast.With) -> Any:
        self.generic_visit(node)
        call = ast.unparse(node.items[0].context_expr)
        idle = call == "framework()" or (call.startswith("framework(") and not self._watching)
        return node.body if idle else node


def _without_docstring(node: ast.FunctionDef | ast.ClassDef) -> list[ast.stmt]:
    return node.body[1:] if ast.get_docstring(node) else node.body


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
    _done: set[tuple[str, str]] = field(default_factory=set)

    def add(self, function: Any) -> str:
        self._add(sys.modules[function.__module__], function.__name__)
        return function.__name__

    def _add(self, module: ModuleType, name: str) -> None:
        if (module.__name__, name) in self._done:
            return
        self._done.add((module.__name__, name))
        for node in _statements(module):
            if name in _bound(node):
                if isinstance(node, ast.Import | ast.ImportFrom):
                    self._import(node, node.names[_bound(node).index(name)])
                else:
                    self._define(module, name, node)

    def _import(self, node: ast.Import | ast.ImportFrom, alias: ast.alias) -> None:
        source = getattr(node, "module", None) or ""
        if source.partition(".")[0] == "pixelproof":
            self._add(sys.modules[source], alias.name)
        else:
            statement = f"import {ast.unparse(alias)}"
            self.imports.add(f"from {source} {statement}" if source else statement)

    def _define(self, module: ModuleType, name: str, node: ast.stmt) -> None:
        ours = module.__name__.startswith("pixelproof.")
        text = self.stand_ins.get(name) if ours else None
        text = text or ast.unparse(_Lean(self.watching).visit(copy.deepcopy(node)))
        for needed in _globals_read(compile(text, name, "exec")):
            self._add(module, needed)
        if text not in self.definitions:
            self.definitions.append(text)
