"""Compile the kernels once for each CPU level. The rest is in pyproject.toml."""

import os
import runpy
import shutil
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup
from setuptools.command.build_ext import build_ext

REQUIRED = os.environ.get("FASTLIN_REQUIRE_EXTENSION") == "1"
WIDTHS = runpy.run_path("fastlin_ext/codes.py")["LEVEL_WIDTHS"]
cython_unit = runpy.run_path("fastlin_ext/translate.py")["cython_unit"]

# Kernels spell out their vectors and fused operations, so the compiler may not reorder any sum.
FLAGS = ["-fno-fast-math", "-ffp-contract=off", "-fno-math-errno", "-fno-wrapv"]
if "-fsanitize" not in os.environ.get("CFLAGS", ""):
    FLAGS += ["-O3", "-g0"]
X86_FLAGS = {"avx2": ["-mavx2", "-mfma"], "avx512": ["-mavx512f", "-mfma"]}

DEPENDENCIES = [
    "joblib>=1.6",
    "narwhals>=2.31",
    "numpy>=2.5",
    "scikit-learn>=1.10",
    "scipy>=1.18",
    "threadpoolctl>=3.8",
    "tqdm>=4.70",
]
# Numba has no wheels for Intel Macs, and building it would fail the whole install.
NUMBA = ["numba>=0.68; sys_platform != 'darwin' or platform_machine != 'x86_64'"]


def level_flags() -> dict[str, list[str]]:
    """The CPU levels of the platform that is built for, which need not be this machine's."""
    platform = sysconfig.get_platform()
    levels: dict[str, list[str]] = {"baseline": []}
    if platform.startswith("macosx"):
        targets = os.environ.get("ARCHFLAGS") or platform
        if "x86_64" in targets or "universal2" in targets:
            # One command may compile for Arm as well, which must not see these flags.
            for level, flags in X86_FLAGS.items():
                levels[level] = [word for flag in flags for word in ("-Xarch_x86_64", flag)]
    elif platform.endswith(("x86_64", "amd64")):
        levels |= X86_FLAGS
    return levels


class BuildWithClangOnWindows(build_ext):
    """cl.exe has no vector types. clang-cl has, and uses the same headers and linker."""

    def build_extension(self, ext: Extension) -> None:
        if self.compiler.compiler_type == "msvc":
            msvc = self.compiler
            if not msvc.initialized:
                msvc.initialize()
                bundled = [str(folder / "Llvm/x64/bin") for folder in Path(msvc.cc).parents]
                folders = os.pathsep.join([*bundled, *os.get_exec_path()])
                msvc.cc = shutil.which("clang-cl", path=folders) or msvc.cc
                msvc.compile_options = [flag for flag in msvc.compile_options if flag != "/GL"]
                # As system headers, Microsoft's come after Clang's own immintrin.h.
                msvc.compile_options += [f"/imsvc{folder}" for folder in type(msvc).include_dirs]
            ext.extra_compile_args = [f"/clang:{flag}" for flag in ext.extra_compile_args]
        super().build_extension(ext)


def extension(level: str, flags: list[str]) -> Extension:
    source = Path("build", "units", f"_{level}.pyx")
    source.parent.mkdir(parents=True, exist_ok=True)
    unit = cython_unit(WIDTHS[level]).encode()
    if not source.exists() or source.read_bytes() != unit:  # pip runs this file several times
        source.write_bytes(unit)
    described = Extension(
        f"fastlin_ext._{level}",
        [source.as_posix()],
        include_dirs=["fastlin_ext/primitives"],
        define_macros=[("WIDTH", str(WIDTHS[level])), ("Py_LIMITED_API", "0x030F0000")],
        extra_compile_args=FLAGS + flags,
        py_limited_api=True,
    )
    compiled: Extension = cythonize([described], quiet=True)[0]
    compiled.optional = not REQUIRED  # cythonize would drop it
    return compiled


setup(
    ext_modules=[extension(level, flags) for level, flags in level_flags().items()],
    cmdclass={"build_ext": BuildWithClangOnWindows},
    # A build that is sure to have the extension does not need the fallback.
    install_requires=DEPENDENCIES + ([] if REQUIRED else NUMBA),
    # Always compile the C: file times do not show a change of compiler or flags.
    options={"bdist_wheel": {"py_limited_api": "cp315"}, "build_ext": {"force": True}},
)
