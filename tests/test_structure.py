import ast
from pathlib import Path

ROOT = Path(__file__).parent.parent


def imports(folder):
    """The top-level names that each source file imports."""
    for path in (ROOT / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(path.read_text("utf-8"))):
            if isinstance(node, ast.Import | ast.ImportFrom):
                names = (
                    [node.module] if isinstance(node, ast.ImportFrom) else [each.name for each in node.names]
                )
                yield from ((path.relative_to(ROOT), name.partition(".")[0]) for name in names)


def test_the_methods_touch_nothing_outside():
    outside = {"adapters", "os", "pathlib", "socket", "sqlite3", "subprocess", "time"}
    assert [(path, name) for path, name in imports("monitor") if name in outside] == []


def test_only_training_imports_torch():
    folders = {
        path.parent for top in ("monitor", "adapters") for path, name in imports(top) if name == "torch"
    }
    assert folders == {Path("monitor/training")}
