"""Version 2 of the format, section by section. Its names are its own: none follows the code's."""

from typing import Any

import numpy as np

import fastlin
from fastlin import parameters
from fastlin.data.columns import Column
from fastlin.data.intake.offsets import NO_OFFSETS, Offsets
from fastlin.data.layout import Layout
from fastlin.data.stream import Stream
from fastlin.data.summaries import ColumnSummary
from fastlin.estimators.base import LinearModel
from fastlin.estimators.columns import Columns
from fastlin.estimators.linear import Spectrum
from fastlin.estimators.partial import stream_in
from fastlin.estimators.penalty_search import PenaltySearch
from fastlin.estimators.scalers import Scaler
from fastlin.estimators.tuning import Paths
from fastlin.files.values import decode, encode, packed

Section = dict[str, Any]
STATISTICS = "weight", "sum", "squares", "lowest", "highest"  # the rows of a ColumnSummary's table
OUTPUTS = "default", "pandas", "polars"


def _require(holds: Any, what: str) -> None:
    if not holds:
        raise ValueError(what)


def _section(**values: Any) -> Section:
    return {key: encode(value) for key, value in values.items()}


def _values(section: Section) -> Section:
    return {key: decode(value) for key, value in section.items()}


def _is_public(name: str) -> bool:
    return name.endswith("_") and not name.startswith("_")


def _class_named(name: str) -> Any:
    found = getattr(fastlin, name) if name in fastlin.__all__ else None
    return found if isinstance(found, type) and issubclass(found, LinearModel | Scaler) else None


def _write_table(layout: Layout) -> Section:
    columns = [
        _section(
            name=column.name,
            levels=column.levels,
            shares=column.shares,
            ordinal=column.ordinal,
            mean=column.mean,
            flagged=column.flagged,
            declared=column.declared,
        )
        for column in layout.columns
    ]
    return {"named": layout.named, "columns": columns}


def _read_table(table: Section) -> Layout:
    keys = "name", "levels", "shares", "ordinal", "mean", "flagged", "declared"
    columns = [Column(*(decode(column[key]) for key in keys)) for column in table["columns"]]
    return Layout(columns, table["named"])


def write_stream(stream: Stream) -> Section:
    return {"factor": packed(stream.root)} | _section(
        rows=stream.count,
        weight=stream.weight,
        shift=stream.shift,
        offset=stream.offset,
        evenness=stream.evenness,
        extremes=stream.extremes,
        digits=stream.digits,
        blur=stream.blur,
    )


def _read_stream(section: Section) -> Stream:
    keys = "factor", "rows", "weight", "shift", "offset", "evenness", "extremes", "digits", "blur"
    return Stream(*(decode(section[key]) for key in keys))


def _describe_model(model: Any) -> Section:
    content = {"penalty": _section(l1=model._l1, l2=model._l2)}
    if model._class_weights is not None:
        content["class_weights"] = encode(model._class_weights)
    if (offsets := model._offsets) != NO_OFFSETS:
        content["offsets"] = _section(offset=offsets.offset, exposure=offsets.exposure)
    if spectrum := vars(model).get("_spectrum"):
        rank, values = spectrum.measured()
        content["spectrum"] = _section(rank=rank, singular_values=values)
    if stream := stream_in(model):
        content["stream"] = write_stream(stream)
    if paths := vars(model).get("_paths"):
        content["paths"] = _section(columns=paths.occupied, coef=paths.coef, by_fold=paths.by_fold)
    return content


def _restore_model(model: Any, content: Section) -> None:
    penalty, found = _values(content["penalty"]), model._coefficients()
    model._l1, model._l2 = penalty["l1"], penalty["l2"]
    finite = np.isfinite(found.coef * (1.0 if model._l2 is None else model._l1 + model._l2)).all()
    _require(finite and np.isfinite(found.intercept).all(), "its coefficients are not finite")
    deviations = vars(model).get("deviations_", found.coef[0])
    _require(np.shape(deviations) == found.coef.shape[1:], "its deviations_ do not match coef_")
    if "class_weights" in content:
        model._class_weights = decode(content["class_weights"])
        _require(
            model._class_weights.shape == model.classes_.shape,
            "its class weights do not match its classes",
        )
    if offsets := content.get("offsets"):
        model._offsets = Offsets(offsets["offset"], offsets["exposure"])
    if spectrum := content.get("spectrum"):
        model._spectrum = Spectrum((spectrum["rank"], decode(spectrum["singular_values"])))
    if "stream" in content:
        model._stream = _read_stream(content["stream"])
        _require(
            model._stream.has_shape(*found.coef.shape), "its stream does not match its coefficients"
        )
    if "paths" in content:
        paths = _values(content["paths"])
        model._paths = Paths(found.coef.shape[1], paths["columns"], paths["coef"], paths["by_fold"])


def _describe_scaler(scaler: Any) -> Section:
    summary = scaler._summary
    statistics = _section(shift=summary.shift, **dict(zip(STATISTICS, summary.table, strict=True)))
    output = getattr(scaler, "_sklearn_output_config", {}).get("transform")
    return {"statistics": statistics} | ({"output": output} if output else {})


def _restore_scaler(scaler: Any, content: Section) -> None:
    statistics, layout = _values(content["statistics"]), scaler._columns.layout
    table = np.array([statistics[key] for key in STATISTICS], np.float64)
    plain = not layout or all(column == Column(column.name) for column in layout.columns)
    shapes = {scaler._scaling().scale.shape, statistics["shift"].shape, table.shape[1:]}
    _require(plain and len(shapes) == 1, "its statistics do not match n_features_in_")
    scaler._summary = ColumnSummary(statistics["shift"], table)
    if "output" in content:
        scaler.set_output(transform=parameters.choice("output", content["output"], OUTPUTS))


def _describe_search(search: PenaltySearch) -> Section:
    best, own, paths = describe(search._best()), search.get_params(deep=False), search._paths
    fitted = {key: value for key, value in vars(search).items() if _is_public(key)}
    del fitted["best_estimator_"]
    model = own.pop("model")
    return {
        "class": "PenaltySearch",
        "model": {"class": type(model).__name__, "parameters": _section(**model.get_params())},
        "parameters": _section(**own),
        "fitted": _section(**fitted),
        "paths": _section(columns=paths.occupied, coef=paths.coef),
        "best": best,
    }


def _unfitted(content: Section) -> Any:
    kind = _class_named(content["class"])
    _require(kind, f"there is no estimator named {content['class']!r}")
    return kind(**_values(content["parameters"]))


def _fitted(content: Section) -> Section:
    fitted = _values(content["fitted"])
    strangers = [key for key in fitted if not _is_public(key)]
    _require(not strangers, f"{strangers} are not fitted attributes")
    return fitted


def _rebuild_search(content: Section) -> Any:
    search: Any = PenaltySearch(_unfitted(content["model"]), **_values(content["parameters"]))
    best, paths = rebuild(content["best"]), _values(content["paths"])
    _require(isinstance(best, LinearModel), "its best estimator is no model")
    vars(search).update(_fitted(content), best_estimator_=best)
    search._paths = Paths(Columns.of(best).width, paths["columns"], paths["coef"])
    return search


def describe(estimator: Any) -> Section:
    if type(estimator) is PenaltySearch:
        return _describe_search(estimator)
    name = type(estimator).__name__
    if _class_named(name) is not type(estimator):
        raise TypeError(f"save(model, path) takes one of fastlin's own estimators, not a {name}.")
    layout, count = Columns.of(estimator).layout, Columns.of(estimator).count
    fitted = {key: value for key, value in vars(estimator).items() if _is_public(key)}
    content = {
        "class": name,
        "parameters": _section(**estimator.get_params(deep=False)),
        "fitted": _section(**fitted | {"n_features_in_": count}),
    }
    content |= {"table": _write_table(layout)} if layout else {}
    return content | (_describe_scaler if isinstance(estimator, Scaler) else _describe_model)(
        estimator
    )


def rebuild(content: Section) -> Any:
    if content["class"] == "PenaltySearch":
        return _rebuild_search(content)
    estimator, fitted = _unfitted(content), _fitted(content)
    count = parameters.count("n_features_in_", fitted["n_features_in_"])
    layout = _read_table(content["table"]) if "table" in content else None
    _require(not layout or layout.is_consistent(count), "its columns do not match n_features_in_")
    vars(estimator).update(fitted)
    Columns(content["class"], count, layout, "feature_names_in_" in fitted).give_to(estimator)
    (_restore_scaler if isinstance(estimator, Scaler) else _restore_model)(estimator, content)
    return estimator
