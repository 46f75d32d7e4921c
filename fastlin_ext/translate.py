"""Build time: turn the kernels into one Cython unit, so that they inline across files.

A kernel's body is copied as it stands, with constants written out. Its annotations become C
types, and an `@entry` also gets a Python function that unwraps arrays and releases the GIL.
"""

import ast
import runpy
from pathlib import Path
from typing import Any

HERE = Path(__file__).parent
C_TYPES = {"int": "Py_ssize_t", "float": "double", "bool": "Flag", "None": "void"}
UNWRAP = {"Doubles": "as_doubles", "Ints": "as_ints", "Longs": "as_longs", "Matrix": "as_matrix"}
HEADER = """\
# cython: language_level=3, infer_types=True, cdivision=True, auto_pickle=False, binding=False
"""


class WideIntegers(ast.NodeTransformer):
    """Cython infers C's long from an integer literal, and that has 32 bits on Windows."""

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        return ast.Name(f"(<Py_ssize_t>{node.value})") if type(node.value) is int else node


class ForCython(ast.NodeTransformer):
    def __init__(self, constants: dict[str, Any]) -> None:
        self.constants = constants

    def visit_Name(self, node: ast.Name) -> ast.expr:
        """Cython turns `range` into a C loop only if its step is a literal."""
        is_constant = node.id.isupper() and len(node.id) > 1
        return ast.Constant(self.constants[node.id]) if is_constant else node

    def visit_Assign(self, node: ast.Assign) -> ast.AST:
        self.generic_visit(node)
        node.value = WideIntegers().visit(node.value)
        return node

    def visit_AnnAssign(self, node: ast.AnnAssign) -> ast.AST:
        node.annotation = ast.Name(c_type(node.annotation))
        return self.generic_visit(node)


def c_type(annotation: ast.expr | None) -> str:
    assert annotation is not None, "kernels are fully annotated"
    name = ast.unparse(annotation)
    return C_TYPES.get(name, name)


def c_function(function: ast.FunctionDef) -> str:
    parameters = ", ".join(f"{c_type(a.annotation)} {a.arg}" for a in function.args.args)
    body = ast.unparse(ast.Module(function.body, [])).replace("\n", "\n    ")
    head = f"cdef inline {c_type(function.returns)} {function.name}({parameters})"
    return f"{head} noexcept nogil:\n    {body}\n"


def python_function(function: ast.FunctionDef) -> str:
    types = {a.arg: c_type(a.annotation) for a in function.args.args}
    lines = [f"def call_{function.name}({', '.join(types)}):"]
    lines += [f"cdef {c} c_{name} = {UNWRAP.get(c, '')}({name})" for name, c in types.items()]
    call = f"{function.name}({', '.join(f'c_{name}' for name in types)})"
    if c_type(function.returns) == "void":
        lines += [f"with nogil: {call}"]
    else:
        lines += [f"with nogil: result = {call}", "return result"]
    return "\n    ".join(lines) + f"\nENTRIES['{function.name}'] = call_{function.name}\n"


def cython_unit(width: int) -> str:
    """The source of the extension module whose registers hold `width` doubles."""
    shared = runpy.run_path(str(HERE / "codes.py")) | {"WIDTH": width}
    parts = [HEADER, (HERE / "primitives" / "primitives.pxi").read_text("utf-8"), "ENTRIES = {}"]
    modules = [ast.parse(path.read_bytes()) for path in sorted((HERE / "kernels").glob("*.py"))]
    statements = [statement for module in modules for statement in module.body]
    assignments: list[ast.stmt] = [s for s in statements if isinstance(s, ast.Assign)]
    exec(compile(ast.Module(assignments, []), "constants", "exec"), shared)
    for function in statements:
        if isinstance(function, ast.FunctionDef):
            function.body = [ForCython(shared).visit(line) for line in function.body]
            parts.append(c_function(function))
            if ast.unparse(function.decorator_list[0]) == "entry":
                parts.append(python_function(function))
    return "\n".join(parts)
