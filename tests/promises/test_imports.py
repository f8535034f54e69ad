"""Imports run down these lists and never up, and no two classes share a name."""

import ast
from collections import Counter
from graphlib import TopologicalSorter
from importlib.util import resolve_name

from toys import ROOT

CORE = """course __init__ study training bookkeeping agent saving variants updating monitor
optimizers objectives batch rollout sequences advantages policy own_networks normalization actions
config envs utils"""
# A + joins the parts of one layer. The grader runs notebooks, so it uses the course's public names.
COURSE = """__main__ cli rehearse editions __init__+classroom clinic diagrams lessons networks
probes checker maps plots+display worlds"""
LAYERS = {"ppo_lite": CORE.split(), "ppo_lite.course": COURSE.split()}
TREES = {
    ".".join(path.relative_to(ROOT).with_suffix("").parts): ast.parse(path.read_bytes())
    for path in (ROOT / "ppo_lite").rglob("*.py")
}


def imports(module):
    """Every module of the package that it names, also inside functions."""
    for node in ast.walk(TREES[module]):
        if isinstance(node, ast.Import):
            named = [[alias.name] for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            base = resolve_name("." * node.level + (node.module or ""), module.rpartition(".")[0])
            named = [[f"{base}.{alias.name}", base] for alias in node.names]
        else:
            continue
        for names in named:
            known = [m for name in names for m in (name, f"{name}.__init__") if m in TREES]
            yield from known[:1]


def test_no_module_imports_from_a_layer_above_it():
    upwards = []
    for package, layers in LAYERS.items():
        inside = {m: m.removeprefix(f"{package}.") for m in TREES if m.startswith(f"{package}.")}
        level = {part: i for i, layer in enumerate(layers) for part in layer.split("+")}
        depth = {m: level[rest.partition(".")[0]] for m, rest in inside.items()}
        upwards += [(m, i) for m in depth for i in imports(m) if depth.get(i, 99) < depth[m]]
    assert upwards == []


def test_there_is_no_cycle():
    order = TopologicalSorter(
        {module: set(imports(module)) - {module} for module in TREES}
    ).static_order()
    assert len(list(order)) == len(TREES)


def test_no_two_classes_share_a_name():
    classes = [node for tree in TREES.values() for node in tree.body if type(node) is ast.ClassDef]
    counts = Counter(node.name for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []
