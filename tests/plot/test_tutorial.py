"""The tutorial prints the numbers that it states, and draws the pictures that it shows."""

import re
from pathlib import Path

import matplotlib
import pytest

matplotlib.use("Agg")
pytestmark = pytest.mark.once

PAGE = Path(__file__).parents[2] / "docs" / "tutorial.md"


def test_comments_are_the_output(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    text, namespace = PAGE.read_text("utf-8"), {}
    for block in re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        exec(block, namespace)
        assert capsys.readouterr().out.strip() == "\n".join(re.findall(r"print.*  # (.*)", block))
    assert {png.name for png in tmp_path.glob("*.png")} == set(re.findall(r"images/(.*)\)", text))
