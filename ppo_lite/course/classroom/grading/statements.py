"""Cut a notebook's cells into top-level statements, and say which names each binds and uses."""

import ast
import re
import symtable
import warnings
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from enum import Enum, auto
from functools import lru_cache

from IPython.core.inputtransformer2 import TransformerManager

from .records import Cell

TRAINERS = {"train", "compare", "compare_trainers", "map_seeds"}
TRANSPARENT_MAGICS = {"time", "capture", "prun"}
"""They run their Python in the notebook's namespace. Other magics and `!` commands are dropped."""

_UNPARSABLE = (SyntaxError, ValueError, RuntimeError, MemoryError)
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)


class Kind(Enum):
    DEFINITION = auto()
    """A def or a class, or a name given to a lambda or to another name."""
    STUB = auto()
    IMPORT = auto()
    SUBMODULE = auto()
    """`import a.b`, which adds to `a` without replacing it."""
    EVERYWHERE = auto()
    """An import whose effect cannot be told from its text: of `*`, or from `__future__`."""
    TRAINING = auto()
    BROKEN = auto()
    OTHER = auto()


@dataclass(frozen=True, eq=False)
class Statement:
    cell: int
    code: str
    """Normalised. Of a broken statement, the syntax error."""
    kind: Kind
    binds: frozenset[str] = frozenset()
    changes: frozenset[str] = frozenset()
    """The names whose objects it may change in place, as `table[0] = 1` does."""
    uses_now: frozenset[str] = frozenset()
    uses_later: frozenset[str] = frozenset()
    """The globals of its functions, which are looked up when those are called."""
    checks: frozenset[str] = frozenset()


def split(cells: Iterable[Cell]) -> list[Statement]:
    with warnings.catch_warnings(action="ignore"):  # about escapes in the students' strings
        return [statement for cell in cells for statement in _split_cell(cell)]


@lru_cache(maxsize=2048)  # most cells are the same in every submission
def _split_cell(cell: Cell) -> list[Statement]:
    try:
        return _describe_all(cell.number, cell.code)
    except _UNPARSABLE:
        pass
    # Cut before each definition and around each import, so that the rest survives a typo.
    pieces = [""]
    for line in cell.code.splitlines(keepends=True):
        last = pieces[-1].rstrip().rpartition("\n")[2]
        starts = re.match(r"(def|class|import|from) |@", line) and not last.startswith("@")
        if starts or re.fullmatch(r"(import|from) [\w., *]+", last):
            pieces.append("")
        pieces[-1] += line
    statements = []
    for piece in pieces:
        try:
            statements += _describe_all(cell.number, piece)
        except _UNPARSABLE as error:
            statements.append(_broken(cell.number, piece, error))
    return statements


def _broken(cell: int, code: str, error: Exception) -> Statement:
    cause = f"Python cannot read cell {cell}: {type(error).__name__}."
    if isinstance(error, SyntaxError):
        line = f", in the line `{error.text.strip()[:200]}`" if error.text else ""
        cause = f"Cell {cell} has a syntax error{line}: {error.msg}."
    found = re.findall(r"(?m)^[ \t]*(?:def|class) +(\w+)|^(\w+) *=", code)
    return Statement(cell, cause, Kind.BROKEN, frozenset(a or b for a, b in found))


def _describe_all(cell: int, code: str) -> list[Statement]:
    statements = []
    for node in _parse(code).body:
        # One import a name, so that a missing library fails only the answers that use it.
        if isinstance(node, ast.Import):
            statements += [_describe(cell, ast.Import([name])) for name in node.names]
        elif isinstance(node, ast.ImportFrom):
            parts = (ast.ImportFrom(node.module, [name], node.level) for name in node.names)
            statements += [_describe(cell, part) for part in parts]
        else:
            statements.append(_describe(cell, node))
    return statements


def _parse(code: str) -> ast.Module:
    try:
        tree = ast.parse(code)
    except SyntaxError:
        tree = ast.parse(TransformerManager().transform_cell(code))
    tree = ast.fix_missing_locations(_WithoutMagics().visit(tree))
    # The parser lets some errors through, such as a return outside its function.
    compile(tree, "<cell>", "exec", ast.PyCF_ALLOW_TOP_LEVEL_AWAIT, dont_inherit=True)
    return tree


class _WithoutMagics(ast.NodeTransformer):
    """IPython has turned each magic into a call on `get_ipython()`."""

    def visit_Expr(self, node: ast.Expr) -> ast.AST | list[ast.stmt]:
        return self._inside(node.value) or self.generic_visit(node)

    def visit_Call(self, node: ast.Call) -> ast.AST:
        match self._inside(node), node.func:
            case [ast.Expr(value)], _:
                return value
            case _, ast.Attribute(ast.Call(ast.Name("get_ipython"))):
                return ast.Constant(None)
        return self.generic_visit(node)

    @staticmethod
    def _inside(node: ast.expr) -> list[ast.stmt]:
        match node:
            case ast.Call(
                ast.Attribute(ast.Call(ast.Name("get_ipython"))),
                [ast.Constant(magic), *_, ast.Constant(str(code))],
            ) if magic in TRANSPARENT_MAGICS:
                return _parse(code).body
        return []


def _describe(cell: int, node: ast.stmt) -> Statement:
    code = ast.unparse(node)
    table = symtable.symtable(code, "<cell>", "exec")
    symbols = table.get_symbols()
    binds = {s.get_name() for s in symbols if s.is_assigned() or s.is_imported()}
    now = {s.get_name() for s in symbols if s.is_referenced()}
    later = set(_nested_globals(table))
    if not isinstance(node, _FUNCTIONS):  # a class body or a comprehension runs at once
        now |= later

    changes, checks, calls = set(), set(), set()
    for part in _run_at_once(node):
        match part:
            case ast.AugAssign(ast.Name(name)):
                now.add(name)
            case ast.Attribute(ctx=ast.Store()) | ast.Subscript(ctx=ast.Store()):
                changes.add(_owner(part))
            case ast.Expr(ast.Call(ast.Attribute() as method)):
                changes.add(_owner(method))
            case ast.Call(ast.Name("check"), [ast.Constant(str(name)), *_]):
                checks.add(name)
            case ast.Call(ast.Name(name) | ast.Attribute(attr=name), [_, *_]):  # not net.train()
                calls.add(name)
    kind = Kind.TRAINING if calls & TRAINERS else _kind(node)
    return Statement(cell, code, kind, *map(frozenset, (binds, changes, now, later, checks)))


def _kind(node: ast.stmt) -> Kind:
    match node:
        case ast.ImportFrom("__future__") | ast.ImportFrom(names=[ast.alias("*")]):
            return Kind.EVERYWHERE
        case ast.Import([ast.alias(name, None)]) if "." in name:
            return Kind.SUBMODULE
        case ast.Import() | ast.ImportFrom():
            return Kind.IMPORT
        case ast.FunctionDef(body=[ast.Raise()] | [ast.Expr(ast.Constant()), ast.Raise()]):
            return Kind.STUB
        case ast.FunctionDef() | ast.ClassDef() | ast.Assign(value=ast.Lambda() | ast.Name()):
            return Kind.DEFINITION
    return Kind.OTHER


def _nested_globals(table: symtable.SymbolTable) -> Iterator[str]:
    for child in table.get_children():
        yield from (symbol.get_name() for symbol in child.get_symbols() if symbol.is_global())
        yield from _nested_globals(child)


def _run_at_once(node: ast.AST) -> Iterator[ast.AST]:
    if not isinstance(node, (*_FUNCTIONS, ast.Lambda)):
        yield node
        for child in ast.iter_child_nodes(node):
            yield from _run_at_once(child)


def _owner(node: ast.expr) -> str:
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return node.id if isinstance(node, ast.Name) else ""
