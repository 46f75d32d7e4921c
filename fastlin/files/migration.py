"""Older files, in today's terms. Version 1 listed every attribute under "fitted"."""

import numpy as np

from fastlin.data.stream import Stream
from fastlin.data.summaries import Moments
from fastlin.files.schema import STATISTICS, Section, write_stream
from fastlin.files.values import decode, encode
from fastlin.linalg.qr import r_factor
from fastlin.solvers.normal_equations import NormalEquations
from fastlin.solvers.streaming import Remains


def _stream(old: Section) -> Stream:
    """It had the moments of X and y, and a factor too if it came from `partial_fit`."""
    columns, count, extremes = old["columns"], old["rows"], decode(old["extremes"])
    extremes = None if extremes is None else extremes[:, :columns]
    moments = Moments(*(decode(old["moments"][key]) for key in ("shift", "gram", "evenness")))
    if old["root"] is None:
        equations = NormalEquations.of_moments(moments, columns, fit_intercept=True)
        zeros = np.zeros(equations.cross.shape)
        return Remains(equations, None, zeros, -equations.cross, count, extremes).stream()
    root = r_factor(decode(old["root"]), columns=columns)
    centre = moments.weight, moments.shift, moments.offset, moments.evenness
    return Stream(root, count, *centre, extremes, np.zeros((2, columns), bool))


def from_version_1(old: Section) -> Section:
    fitted = dict(old["fitted"])
    new = {"class": old["class"], "parameters": old["parameters"], "fitted": fitted}
    if layout := fitted.pop("_layout"):
        new["table"] = layout
    if summary := fitted.pop("_summary", None):
        rows = map(encode, decode(summary["table"]))
        new["statistics"] = {"shift": summary["shift"]} | dict(zip(STATISTICS, rows, strict=True))
    else:
        new["penalty"] = {"l1": fitted.pop("_l1"), "l2": fitted.pop("_l2")}
    if class_weights := fitted.pop("_class_weights", None):
        new["class_weights"] = class_weights
    if spectrum := fitted.pop("_spectrum", None):
        new["spectrum"] = dict(
            zip(("rank", "singular_values"), spectrum["known"]["items"], strict=True)
        )
    if stream := fitted.pop("_stream", None):
        with np.errstate(all="ignore"):
            new["stream"] = write_stream(_stream(stream))
    if coef := fitted.pop("coef_path_", None):
        new["paths"] = {"columns": None, "coef": coef, "by_fold": fitted.pop("coefs_paths_", None)}
    return new


@np.errstate(divide="ignore")
def with_alphas(content: Section) -> Section:
    """A LogisticRegressionCV that has only `C_` kept its path in the order of rising C."""
    fitted = dict(content["fitted"])
    if "C_" not in fitted or "alpha_" in fitted:
        return content
    Cs, paths = decode(fitted["Cs_"]), dict(content["paths"])
    fitted["alpha_"] = encode(np.divide(1.0, decode(fitted["C_"])))
    fitted["alphas_"] = encode(1 / Cs)
    if np.ndim(decode(content["parameters"]["Cs"])):
        paths["coef"] = encode(decode(paths["coef"])[np.argsort(np.argsort(Cs, kind="stable"))])
    return content | {"fitted": fitted, "paths": paths}
