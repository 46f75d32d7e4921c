"""The manual's code and the example run as printed."""

import re
import runpy
from pathlib import Path

import pytest

import fastlin

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r"^```python\n(.*?)^```", re.DOTALL | re.MULTILINE)
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]

pytestmark = pytest.mark.once


@pytest.mark.parametrize(
    "page", [page for page in PAGES if BLOCK.search(page.read_text("utf-8"))], ids=lambda p: p.name
)
def test_code_blocks_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    text, namespace = page.read_text("utf-8"), {"__name__": "__main__"}
    for block in BLOCK.finditer(text):
        padding = "\n" * text.count("\n", 0, block.start(1))  # so tracebacks name the page's line
        exec(compile(padding + block[1], str(page), "exec"), namespace)


def test_quickstart_reports_both_models(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    runpy.run_path(str(ROOT / "examples" / "quickstart.py"), run_name="__main__")
    printed = capsys.readouterr().out
    assert fastlin.backend().name in printed
    assert printed.count("speed-up") == printed.count(" -> ") == 2
    r2, accuracy = map(float, re.findall(r"held-out rows: (\S+)", printed))
    assert r2 > 0.6
    assert accuracy > 0.58
