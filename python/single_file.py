"""Makes examples/python/tensorwire.py from the package's modules. Run it after changing them; a test compares the two.

The modules are laid end to end, each after those that it imports, so no two may define the same name.
"""

from __future__ import annotations

import ast
import textwrap
from pathlib import Path

PACKAGE = Path(__file__).parent / "src" / "tensorwire"
TARGET = Path(__file__).parent.parent / "examples" / "python" / "tensorwire.py"
NOTICE = """
This is the package as one file, to copy into a project; only tensorwire.torch is left out. It is made by
python/single_file.py, so change the modules in python/src/tensorwire and not this file.
"""


def parse_in_order(name: str, modules: dict[str, tuple[ast.Module, list[str]]]) -> None:
    """Adds a module to `modules`, after those that it imports."""
    text = (PACKAGE / f"{name}.py").read_text(encoding="utf-8")
    tree = ast.parse(text)
    for node in tree.body:
        if isinstance(node, ast.ImportFrom) and node.level and node.module not in modules:
            parse_in_order(str(node.module), modules)
    modules[name] = tree, text.splitlines()


def import_block(nodes: list[ast.Import | ast.ImportFrom]) -> str:
    """All the modules' imports of other packages, merged and sorted."""
    plain = {ast.unparse(node) for node in nodes if isinstance(node, ast.Import)}
    members: dict[str, set[str]] = {}
    for node in nodes:
        if isinstance(node, ast.ImportFrom) and not node.level:
            members.setdefault(str(node.module), set()).update(alias.name for alias in node.names)
    future, *named = [f"from {module} import {', '.join(sorted(members[module]))}" for module in sorted(members)]
    numpy = "import numpy as np"
    return "\n".join([future, "", *sorted(plain - {numpy}), *named, "", numpy])


def defined_names(tree: ast.Module) -> list[str]:
    names = [node.name for node in tree.body if isinstance(node, (ast.FunctionDef, ast.ClassDef))]
    return names + [ast.unparse(node.targets[0]) for node in tree.body if isinstance(node, ast.Assign)]


def single_file() -> str:
    """The text of the single file."""
    modules: dict[str, tuple[ast.Module, list[str]]] = {}
    parse_in_order("__init__", modules)
    names = [name for tree, _ in modules.values() for name in defined_names(tree)]
    if len(names) != len(set(names)):
        raise ValueError(f"two modules define {sorted({name for name in names if names.count(name) > 1})}")
    imports, sections = [], []
    for name, (tree, lines) in modules.items():
        own_imports = [node for node in tree.body if isinstance(node, (ast.Import, ast.ImportFrom))]
        imports += own_imports
        about = "The public names." if name == "__init__" else str(ast.get_docstring(tree))
        heading = textwrap.indent(f"{'-' * 118}\n{about}", "# ", lambda _: True).replace("# \n", "#\n")
        code = "\n".join(lines[[tree.body[0], *own_imports][-1].end_lineno :]).strip()
        sections.append(heading + ("\n\n\n" if code.startswith(("def ", "class ", "@")) else "\n\n") + code)
    docstring = f'"""{ast.get_docstring(modules["__init__"][0], clean=False)}{NOTICE}"""'
    return f"{docstring}\n\n{import_block(imports)}\n\n" + "\n\n\n".join(sections) + "\n"


if __name__ == "__main__":
    TARGET.write_text(single_file(), encoding="utf-8")
