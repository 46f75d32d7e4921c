"""fastlin's compiled engine. Its kernels check nothing, so use it through `fastlin`."""

from types import SimpleNamespace

from fastlin_ext.backend import choose

build = choose()
compiled = SimpleNamespace(**build.entries)
"""Every `@entry` of the `kernels` package, by name."""
