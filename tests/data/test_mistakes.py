"""Columns and CSV files that are surely mistakes get a message, not a model."""

import datetime

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from fastlin import Ridge
from tests.helpers import assert_close, parameters, svd_least_squares
from tests.tables import each_library, head, homes

pytestmark = pytest.mark.once
COLUMNS, X, Y = homes()
TEXT = {
    "thousands": (["1,200", "3,400"] * 75, r"(1,200|3,400).*thousands="),
    "stray gap": (["n/a", *["1", "2.5"] * 74, "3"], r"n/a.*na_values="),
    "dates": (["2020-01-02", "2021-03-04"] * 75, r"dates.*days since"),
    "identifier": ([f"id{k}" for k in range(150)], r"identifier.*Drop"),
    "spellings": (["Gas", "gas "] * 75, r"(?=.*'Gas')(?=.*'gas ')"),
}
OBJECTS = {
    "date objects": ([datetime.date(2020, 1, 2)] * 150, r"dates.*drop"),
    "times": ([datetime.datetime(2020, 1, 2, 3)] * 150, r"dates.*drop"),
    "lists": ([[1, 2]] * 150, r"[Ll]ist.*drop"),
}


@each_library
@pytest.mark.parametrize("case", TEXT | OBJECTS)
def test_the_column_and_the_cure_are_named(table, case):
    values, message = (TEXT | OBJECTS)[case]
    with pytest.raises(ValueError, match=f"'odd'.*{message}"):
        Ridge().fit(table(COLUMNS | {"odd": values}), Y)


@each_library
@pytest.mark.parametrize("case", TEXT)
def test_a_declared_column_is_taken_at_its_word(table, case):
    values = TEXT[case][0]
    declared = table(pd.DataFrame({"odd": pd.Categorical(values)}))
    assert set(Ridge().fit(declared, Y).coef_names_) == {f"odd={value}" for value in values}


@each_library
def test_identifiers_are_judged_from_100_rows(table):
    columns = {"id": TEXT["identifier"][0]}
    assert len(Ridge().fit(table(head(columns, 99)), Y[:99]).coef_) == 99
    with pytest.raises(ValueError, match="identifier"):
        Ridge().fit(table(head(columns, 100)), Y[:100])


def test_duplicate_names():
    for table in pd.DataFrame(X[:, :2], columns=["a", "a"]), pa.table([Y, Y], names=["a", "a"]):
        with pytest.raises(ValueError, match=r"'a'.*Rename"):
            Ridge().fit(table, Y)


def test_row_labels_in_another_order():
    frame, turned = pd.DataFrame(COLUMNS), pd.Series(Y**2)[::-1]
    for arguments in [turned], [Y, turned]:
        with pytest.raises(ValueError, match="another order"):
            Ridge().fit(frame, *arguments)


# How the file is written, the lines above its header, and the options that read it.
FILES = {
    "semicolons": ({"sep": ";"}, "", {"sep": ";"}),
    "tabs": ({"sep": "\t"}, "", {"sep": "\t"}),
    "decimal commas": ({"sep": ";", "decimal": ","}, "", {"sep": ";", "decimal": ","}),
    "quoted commas": ({"decimal": ","}, "", {"decimal": ","}),
    "thousands": ({"float_format": "{:,.9f}".format}, "", {"thousands": ","}),
    "title": ({}, "Homes\n", {"skiprows": 1}),
    "padded title": ({}, "Homes,,,,\n,,,,\n", {"skiprows": 2}),
    "row index": ({"index": True}, "", {"index_col": 0}),
}


@pytest.mark.parametrize("case", FILES)
def test_a_csv_names_the_option_that_gives_the_same_model(case, tmp_path):
    written, title, cure = FILES[case]
    frame, path = pd.DataFrame(COLUMNS).assign(age=1000 * X[:, 0], price=Y), tmp_path / "homes.csv"
    text = frame.to_csv(**{"index": False, "lineterminator": "\r\n"} | written)
    empty_rows = (written.get("sep", ",") * 4 + "\r\n") * 2 + "\r\n"
    path.write_bytes((title + text + empty_rows).encode("utf-8-sig"))

    def fit(options):
        return Ridge().fit(pd.read_csv(path, **options).dropna(how="all"), "price")

    for option in cure:
        with pytest.raises(ValueError, match=f"{option}=|Expected 1 fields"):
            fit({name: value for name, value in cure.items() if name != option})
    expected = svd_least_squares(np.column_stack([frame["age"], X[:, 1:]]), Y, 1)
    assert_close(parameters(fit(cure)), expected, 1e-7)
