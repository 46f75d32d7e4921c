"""The numbers that Python code and kernels agree on."""

# CPU levels, and how many doubles a register holds at each
LEVEL_WIDTHS = {"baseline": 2, "avx2": 4, "avx512": 8}

TILE = 128  # rows, in a packed copy of X

# Tolerances
COST_ROUNDING = 1e-12  # of a sum over many rows
EDGE = 1e-9  # a zero whose slope is within this share of its L1 penalty may be nonzero in a tie
LEAST_PLAIN_RCOND = 1e-4  # no rounding in X can hide a dependency behind this
MOST_CANCELLED = 64.0  # the squared distance of a shift from its mean, over the variance
PATH_SETTLED = 1e-20  # of the penalty: a coordinate that would gain less has 10 digits
ROUNDING = 2.0**-49  # A combination of columns is zero if it is this small beside its terms.
SETTLED = 1e-24  # Of the cost. A coordinate that would gain less has 12 digits.
# Once a column has moved some score by this much, a row's curvature may have changed fifty-fold
# (Bach, 2010), so an older Hessian can no longer certify an answer.
STALE_SCORES = 4.0

# Losses. A kernel takes one as an array: its code, and then the numbers that shape it.
SQUARED, LOGISTIC, SOFTMAX, SCORE_VARIANCE, TWEEDIE, BINOMIAL, HUBER, PINBALL = range(8)

# What a prediction returns. The first two give two numbers for the one score of two classes.
PROBABILITIES, LOG_PROBABILITIES, SCORES, SHARES, EXPONENTIAL = range(5)

# The rows of a column summary
WEIGHT, SUM, SQUARES, LOWEST, HIGHEST = range(5)

# The vectors of a descent. Each has one entry a parameter.
(
    POINT,  # the scaled parameters after the last step
    TRIAL,  # the scaled parameters that are being evaluated
    RAW_TRIAL,  # the same, as a pass over the data takes them
    RAW_GRADIENT,  # the loss's gradient there, as a pass returns it
    GRADIENT,  # the cost's gradient at TRIAL
    LAST_GRADIENT,  # the cost's gradient at POINT
    DIRECTION,
    SCALE,  # the divisor of each column
    OFFSET,  # the pass's shift minus the scaling's centre
    PENALTY,  # the penalty's curvature along each scaled weight
    METRIC,  # multiplies the gradient in a step; zero holds a parameter still
    YARDSTICK,  # the raw gradient that counts as 1 in the stopping rule
    FLOOR,  # the bounds on the scaled parameters
    CEILING,
    VECTORS,
) = range(15)

# The scalars of a descent, and of Newton's method
(
    RATE,
    AUTOMATIC,
    TOLERANCE,
    EPSILON,
    MAX_STEPS,
    TOTAL_WEIGHT,
    COST_UNIT,  # the size of the terms that the cost is summed from
    STATUS,
    RECORDED,  # costs so far, the starting one included
    COST,
    TRIES,  # of the current line search
    SLOPE,
    SHORT_RATE,  # the longest rate known to fall short of the line's minimum
    SHORT_SLOPE,
    LONG_RATE,  # the shortest rate known to pass it, or zero
    LONG_SLOPE,
    # Newton's method alone has these:
    SHORT_COST,
    LONG_COST,
    LONGEST_RATE,
    IMPROVED,  # whether the last trial was the best of its line search
    DECREMENT,  # twice what the last step promised to gain
    LENGTH,  # of the last step, without units
    LEFTOVER,  # the share of the slope that the last step left
    SHRINKAGE,  # the last step over the one before it
    LEAST_PACE,  # the least that an inexact Hessian leaves of an error
    NOISE,  # how much rounding shakes the scores, in the Hessian's norm
    LOSS,  # along a path, the cost without its penalty
    DEBT,  # along a path, the passes that a newer Hessian might have saved
    SCALARS,
) = range(29)

# The vectors of the interior-point method. Each has one entry a kink.
(
    DUAL,  # from 0 to 1: where its slope lies between its two
    ROOM,  # 1 - DUAL, with digits of its own
    ABOVE,  # the residual is ABOVE - BELOW, and both are positive
    BELOW,
    KINK_WEIGHT,
    CURVATURE,  # of the barrier, in the residual
    PULL,
    ABOVE_SIZE,  # of ROOM * ABOVE on the central path
    BELOW_SIZE,  # and of DUAL * BELOW
    DUAL_STEP,
    ABOVE_STEP,
    BELOW_STEP,
    KINK_ROWS,
) = range(13)

# The counters of a crew, each on a cache line of its own. Those of its tree of merges follow
CLAIMED, FINISHED, OPEN, TALLY, BOARD = range(0, 80, 16)

# The values of STATUS
RUNNING, CONVERGED, OUT_OF_STEPS, STALLED, ROSE = range(5)
