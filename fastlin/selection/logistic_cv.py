"""Logistic regression with its penalty chosen by cross-validation."""

from typing import Any

import numpy as np

from fastlin.arrays import Floats
from fastlin.data.rows import Rows
from fastlin.estimators import parameters
from fastlin.estimators.logistic import Logistic
from fastlin.estimators.reference import documented
from fastlin.selection.grid import Trials, strongest_best
from fastlin.selection.judge import Judge, sklearn_scorer
from fastlin.selection.tuning import Tuned, by_ratio
from fastlin.solvers.paths import penalty_path
from fastlin.solvers.problem import Coefficients, Objective, Path, Solution


@documented
class LogisticRegressionCV(Tuned, Logistic):
    """`LogisticRegression` with the C that cross-validation prefers, refitted on all rows.

    Parameters
    ----------
    Cs : int, or a list of floats
        The values to try. For a count, they are scaled to the data, and grow while the best is on
        their edge.
    l1_ratios : list of floats or None
        The shares of L1 to try. By default only 0.
    cv : int, "loo", splitter or list of splits
        By default 5 stratified folds.
    scoring : str, callable or None
        By default the log loss, since accuracy ties on rare classes.
    refit : bool
        If false, average each fold's best coefficients instead.
    use_legacy_attributes : bool
        Which of scikit-learn's two sets of shapes the attributes take.
    penalty
        As for `LogisticRegression`.
    tol
        As for `LogisticRegression`.
    max_iter
        As for `LogisticRegression`.
    verbose : bool or int
        Show a progress bar.
    {class_weight}
    {penalty_factor}
    {model}
    {logistic_routes}

    Attributes
    ----------
    C_, l1_ratio_ : the best values, repeated for each row of `coef_`
    Cs_, l1_ratios_ : the values tried, with the smallest C first
    scores_ : dict from each class to one array of shape (n_folds, n_Cs)
    coefs_paths_ : dict from each class to an array of shape (n_folds, n_Cs, n_features + 1)
    coef_path_ : array of shape (n_Cs, *coef_.shape)
        The mean over the folds of the coefficients at each C.
    deviations_ : array of shape (n_features,)
        Each column's standard deviation, by which coefficients can be compared.
    classes_, coef_, intercept_, n_iter_, converged_
    """

    Cs: Any
    l1_ratios: Any
    scoring: Any
    refit: bool
    use_legacy_attributes: bool
    _grid_name = "Cs"
    _default_score = "neg_log_loss"

    def __init__(
        self,
        *,
        Cs: Any = 10,
        l1_ratios: Any = None,
        fit_intercept: bool = True,
        cv: Any = None,
        dual: bool = False,
        penalty: str | None = "auto",
        scoring: Any = None,
        solver: str = "auto",
        tol: float = 1e-6,
        max_iter: int = 100,
        class_weight: Any = None,
        n_jobs: int | None = None,
        verbose: int = 0,
        refit: bool = True,
        intercept_scaling: float = 1.0,
        random_state: Any = None,
        use_legacy_attributes: bool = True,
        scaling: str | None = None,
        penalty_factor: Any = None,
        ordinal: Any = None,
        unseen: str = "error",
        missing: str = "error",
    ) -> None:
        self._keep(locals())

    def _ratios(self) -> list[float]:
        parameters.choice("penalty", self.penalty, ("auto", "l2", "l1", "elasticnet"))
        given = [None] if self.l1_ratios is None else parameters.ratios("l1_ratios", self.l1_ratios)
        return list(dict.fromkeys(self._ratio(ratio) for ratio in given))

    def _depth(self, ratio: float) -> float:
        return 1e-4 if ratio else 1e-6

    def _path(self, design: Rows, unit: Objective, strengths: Floats) -> Path:
        return penalty_path(design, unit, strengths, self._limits())

    def _refit(
        self, judge: Judge, ratios: list[float], trials: list[Trials], chosen: int
    ) -> tuple[Objective, Solution]:
        fitted, found = judge.fitted, trials[chosen]
        given = fitted["classes_"]
        design = self._weigh(judge.design, fitted)
        if len(fitted["classes_"]) < len(given):  # some weigh nothing, so no fold had them
            rows = np.flatnonzero(np.isin(given, fitted["classes_"]))
            for one in trials:
                kept = one.details["paths"][:, rows]
                one.details["paths"] = kept if len(rows) > 2 else kept[:, 1:] - kept[:, :1]
        paths = found.details["paths"]
        strength = float(found.strengths[found.best])
        places = [found.best] * len(paths)
        if not parameters.flag("refit", self.refit):
            places = [strongest_best(scores) for scores in found.details["scores"]]
            strength = float(1 / np.mean(1 / found.strengths[places]))
        mean = np.nanmean(
            [path[:, :, place] for path, place in zip(paths, places, strict=True)], axis=0
        )
        line = Coefficients(mean[:, :-1].copy(), mean[:, -1].copy())
        objective = self._penalised(design, fitted, strength, ratios[chosen])
        if self.refit:
            solution = self._solve_for(design, objective, fitted, line)
        else:
            solution = Solution(
                line, design.scaling(objective.scaling).scale, "the mean of the folds' fits"
            )
        fitted["coef_path_"] = np.nanmean(paths, axis=0)[:, :-1].transpose(2, 0, 1)
        fitted |= self._attributes(
            fitted["classes_"], ratios, trials, 1 / strength if strength else np.inf, ratios[chosen]
        )
        return objective, solution

    def _attributes(
        self, classes: Any, ratios: list[float], trials: list[Trials], C: float, ratio: float
    ) -> dict[str, Any]:
        """In scikit-learn's shapes, and in the order of a grid that the user gave."""
        given = np.asarray(self.Cs, np.float64) if np.ndim(self.Cs) else None
        order = slice(None) if given is None else np.argsort(np.argsort(given, kind="stable"))
        scores, steps, paths = (
            by_ratio([one.details[key][..., order] for one in trials])
            for key in ("scores", "steps", "paths")
        )
        scores, steps = scores.swapaxes(0, 1), steps.swapaxes(0, 1)
        paths = paths.transpose(1, 0, 4, 2, 3)[..., : None if self.fit_intercept else -1]
        grids = by_ratio([1 / one.strengths[order] for one in trials])
        found = {
            "Cs_": given if given is not None else grids[0] if len(ratios) == 1 else grids,
            "l1_ratios_": np.array(ratios),
        }
        if not parameters.flag("use_legacy_attributes", self.use_legacy_attributes):
            return found | {
                "C_": C,
                "l1_ratio_": ratio,
                "scores_": scores,
                "coefs_paths_": paths,
                "n_iter_": steps,
            }

        def legacy(array: Floats) -> Floats:
            return array[:, 0] if self.l1_ratios is None else array.swapaxes(1, 2)

        labels = classes.tolist()[len(classes) == 2 :]
        return found | {
            "C_": np.full(len(labels), C),
            "l1_ratio_": np.full(len(labels), ratio),
            "scores_": {label: legacy(scores) for label in labels},
            "coefs_paths_": {label: legacy(paths[:, :, :, k]) for k, label in enumerate(labels)},
            "n_iter_": legacy(steps)[None],
        }

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The `scoring` that was asked for, or the accuracy."""
        if self.scoring is None:
            return super().score(X, y, sample_weight)
        weights = {} if sample_weight is None else {"sample_weight": sample_weight}
        return float(sklearn_scorer(self.scoring)(self, X, y, **weights))
