"""Every tolerance of the numerical core, with its reason.

An rcond is about the least eigenvalue of a Gram matrix or Hessian that has a unit diagonal.
"""

from fastlin_ext.codes import COST_ROUNDING as COST_ROUNDING
from fastlin_ext.codes import EDGE as EDGE
from fastlin_ext.codes import PATH_SETTLED as PATH_SETTLED
from fastlin_ext.codes import ROUNDING as ROUNDING
from fastlin_ext.codes import SETTLED as SETTLED
from fastlin_ext.codes import STALE_SCORES as STALE_SCORES

EPS = 2.0**-52
EPS_FLOAT32 = 2.0**-23

# What is zero

NEGLIGIBLE_PENALTY = 1e-20
"""Of a column's sum of squares. Such a penalty only chooses among the minima of the loss."""
GRAM_ZERO = 1e-11
"""A pivot that a Gram matrix cannot tell from zero, allowing for a few thousand columns."""
GRAM_NOISE = 1e-9
"""A standardised entry that rounding can put in a null vector of a Gram matrix."""

# When a factor is trusted

LEAST_RCOND = 1e-9
"""A Cholesky factor still has seven digits at this. Below it, columns are orthogonalised."""
LEAST_PIVOT = 1e-5
"""A column with a smaller pivot is replaced by what the others leave of it."""
LEAST_FLOAT32_RCOND = 1e-4
"""A float32 factor still has three digits at this."""
LEAST_FLOAT32_STEERING_RCOND = 1e-6
"""And one digit at this, which is enough to steer by."""
LEAST_UNREFINED_RCOND = 1e-6
"""Above this, what a Gram matrix gives has ten digits without another look at the rows."""
LEAST_SPECTRUM_RCOND = 1e-8
"""The same for fits that are only scored, which need eight."""
SINGULAR_RCOND = 1e-15
"""Below this a Hessian has no digits left, and is damped."""
DAMPINGS = 1e-15, 1e-12, 1e-6
"""Shares of the diagonal that are added in turn, until a singular Hessian has a factor."""

# When an answer is close enough

ACCURACY = 2e-11
"""Of each least-squares coefficient, unless noise in y blurs it far more."""
CG_ACCURACY = 1e-13
"""The residual to which conjugate gradients solve least squares, beside the first one."""
HIDDEN_COST = 1e-8
"""The share of the cost that directions unseen by conjugate gradients may hold."""
MOST_EXCESS = 1e-7
"""If rounding its coefficients adds this share of the null model's cost, float64 cannot hold an
optimum."""
MOST_BLUR = 1e-3
"""Nor can it tell one, if that rounding moves the margin between two classes by this much."""
FAINT_PENALTY = 1e-6
"""Of a column's sum of squares. Below this, the penalty no longer keeps the Hessian well
conditioned, so a small residual does not mean a small error."""
LEAST_EIGENVALUE = 1e-17
"""The weakest direction that conjugate gradients can resolve from rounded gradients."""
NULL_SPACE_ACCURACY = 1e-7
"""Of a minimum-norm solution by iteration, each step of which is a whole solve."""
GAP_SHARE = 1e-3
"""Of `tol` times the cost: a duality gap that ends a fit whose loss is not quadratic."""
