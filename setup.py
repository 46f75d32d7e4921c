"""Compile the kernels once for each CPU level. The rest is in pyproject.toml."""

import os
import runpy
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

REQUIRED = os.environ.get("FASTLIN_REQUIRE_EXTENSION") == "1"
WIDTHS = runpy.run_path("fastlin_ext/codes.py")["LEVEL_WIDTHS"]
cython_unit = runpy.run_path("fastlin_ext/translate.py")["cython_unit"]

# Kernels spell out their vectors and fused operations, so the compiler may not reorder any sum.
FLAGS = ["-O3", "-g0", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
LEVEL_FLAGS: dict[str, list[str]] = {"baseline": []}
if sysconfig.get_platform().endswith("x86_64"):
    LEVEL_FLAGS |= {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}

DEPENDENCIES = [
    "joblib>=1.3",
    "narwhals>=2.0",
    "numpy>=1.26",
    "scikit-learn>=1.6",
    "scipy>=1.11",
    "threadpoolctl>=3.2",
    "tqdm>=4.60",
]


def extension(level: str) -> Extension:
    source = Path("build", "units", f"_{level}.pyx")
    source.parent.mkdir(parents=True, exist_ok=True)
    source.write_text(cython_unit(WIDTHS[level]))
    described = Extension(
        f"fastlin_ext._{level}",
        [source.as_posix()],
        include_dirs=["fastlin_ext/primitives"],
        define_macros=[("WIDTH", str(WIDTHS[level])), ("Py_LIMITED_API", "0x030B0000")],
        extra_compile_args=FLAGS + LEVEL_FLAGS[level],
        py_limited_api=True,
    )
    compiled: Extension = cythonize([described], quiet=True)[0]
    compiled.optional = not REQUIRED  # cythonize would drop it
    return compiled


setup(
    ext_modules=[extension(level) for level in LEVEL_FLAGS],
    # A build that is sure to have the extension does not need the fallback.
    install_requires=DEPENDENCIES + ([] if REQUIRED else ["numba>=0.61"]),
    options={"bdist_wheel": {"py_limited_api": "cp311"}},
)
