"""The choice of a backend at import, each in a new interpreter."""

import shutil
from pathlib import Path

import pytest

import fastlin
import fastlin_ext
from tests.helpers import output_of, run_python

pytestmark = pytest.mark.once
needs_extension = pytest.mark.skipif(fastlin.backend().name != "cython", reason="runs on Numba")
UNSET = {"FASTLIN_BACKEND": None, "FASTLIN_CPU": None}
ONE_KERNEL = """
    import numpy as np
    from fastlin_ext import build, compiled

    x, decays, logs = np.arange(16.0), np.zeros(16), np.zeros(16)
    compiled.tabulate(x, 16, decays, logs)
    np.testing.assert_allclose([decays, logs], [np.exp(-x), np.log1p(x)], rtol=1e-14)
    print(build.name, build.cpu_level)
"""


def without(module):
    return f"import sys; sys.modules[{module!r}] = None; import fastlin_ext"


@needs_extension
def test_extension_takes_the_widest_level_and_never_imports_numba():
    code = """
        import sys, fastlin

        fastlin.GDClassifier(l2=1).fit([[0], [1], [2]], [0, 1, 0]).predict([[1]])
        print(*fastlin.backend(), "numba" in sys.modules)
    """
    widest = fastlin_ext.backend.runnable_levels()[-1]
    printed = output_of(code, OMP_NUM_THREADS="1", **UNSET)
    assert printed == f"cython {widest} 1 False"


@needs_extension
def test_cpu_level_can_be_forced():
    printed = output_of(ONE_KERNEL, FASTLIN_BACKEND="cython", FASTLIN_CPU="baseline")
    assert printed == "cython baseline"


@pytest.mark.parametrize("variable", UNSET)
def test_unknown_setting_is_named(variable):
    result = run_python("import fastlin_ext", **UNSET | {variable: "fortran"})
    assert result.returncode
    assert f"{variable} must be one of" in result.stderr


@pytest.mark.parametrize(
    ("name", "module", "cure"),
    [("cython", "fastlin_ext._baseline", "C compiler"), ("numba", "numba", "pip install numba")],
)
def test_forced_backend_does_not_fall_back(name, module, cure):
    result = run_python(without(module), FASTLIN_BACKEND=name)
    assert result.returncode
    assert f"The {name} backend is not available" in result.stderr
    assert cure in result.stderr


def test_numba_runs_from_an_install_with_no_extension_and_no_writable_cache(tmp_path):
    package = tmp_path / "fastlin_ext"
    ignored = shutil.ignore_patterns("*.so", "*.pyd", "__pycache__")
    shutil.copytree(Path(fastlin_ext.__file__).parent, package, ignore=ignored)
    # Permissions do not stop root, but a file in a folder's place stops everyone.
    for folder in [package, *(path for path in package.rglob("*") if path.is_dir())]:
        (folder / "__pycache__").touch()
    blocked = str(package / "__pycache__" / "cache")
    caches = dict.fromkeys(["NUMBA_CACHE_DIR", "XDG_CACHE_HOME", "HOME"], blocked)
    hide = "\n    import sys; sys.modules['fastlin_ext._baseline'] = None"
    assert output_of(hide + ONE_KERNEL, cwd=tmp_path, **caches, **UNSET).startswith("numba")
    assert not list(tmp_path.rglob("*.nbi"))


def test_eight_lanes_give_the_same_numbers_on_any_processor():
    code = """
    import fastlin

    X = np.random.default_rng(0).normal(size=(21, 11))
    for layout in X, np.asfortranarray(X):
        scaled = fastlin.StandardScaler().fit_transform(layout)
        np.testing.assert_allclose(scaled, (X - X.mean(0)) / X.std(0), atol=1e-13)
    """
    printed = output_of(ONE_KERNEL + code, FASTLIN_BACKEND="numba", FASTLIN_CPU="avx512")
    assert printed == "numba avx512"
