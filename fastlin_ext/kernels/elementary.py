"""exp and log1p on whole registers, to a few ulp. The C library's take one number at a time."""

from fastlin_ext.primitives import (
    WIDTH,
    Doubles,
    Lanes,
    bits_down,
    bits_up,
    entry,
    fma,
    inline,
    load,
    store,
    where_less,
)

# log(2) in two parts; the first has so few bits that its multiples are exact.
LOG2_HIGH = 0.693147180369123816490
LOG2_LOW = 1.90821492927058770002e-10
# Adding this rounds to an integer, and leaves it in the low bits with the exponent's bias.
ROUNDER = 1.5 * 2.0**52 + 1023.0
EXPONENT_BIAS = 2.0**52 + 1023.0  # what `bits_down` adds to an exponent
ROOT_TWO = 1.4142135623730951


@inline
def decay(a: Lanes) -> Lanes:
    """exp(-a) for a >= -709, and zero where that would be subnormal."""
    rounded = fma(a, -1.4426950408889634, ROUNDER)
    k = ROUNDER - rounded
    r = fma(k, LOG2_LOW, fma(k, LOG2_HIGH, 0.0 - a))
    # The Chebyshev fit of (exp(r) - 1 - r) / r**2 on |r| <= log(2) / 2, in two short chains.
    r2 = r * r
    even = fma(r2, 2.7620088445409746e-07, 2.4801521295954376e-05)
    even = fma(even, r2, 0.0013888888917213717)
    even = fma(even, r2, 0.04166666666662413)
    even = fma(even, r2, 0.5000000000000001)
    odd = fma(r2, 2.510038549551032e-08, 2.7557268459997064e-06)
    odd = fma(odd, r2, 0.00019841269863053618)
    odd = fma(odd, r2, 0.008333333333330062)
    odd = fma(odd, r2, 0.16666666666666669)
    near_one = fma(fma(odd, r, even), r2, r) + 1.0
    return where_less(708.0, a, 0.0, near_one * bits_up(rounded))


@inline
def log_of_parts(k: Lanes, f: Lanes) -> Lanes:
    """log(2**k * (1 + f)), where 1 + f is within a factor of sqrt(2) of 1."""
    s = f / (f + 2.0)
    # log(1 + f) = 2 atanh(s) = f - s * (f - s**2 * series), where series is a Chebyshev fit.
    s2 = s * s
    s4 = s2 * s2
    even = fma(s4, 0.14616576421644387, 0.18182889433757515)
    even = fma(even, s4, 0.28571428626001427)
    even = fma(even, s4, 0.666666666666667)
    odd = fma(s4, 0.15331711346672997, 0.22222211130560726)
    odd = fma(odd, s4, 0.3999999999989945)
    return fma(k, 0.6931471805599453, fma(s, fma(s2, fma(odd, s2, even), 0.0 - f), f))


@inline
def log1p(x: Lanes) -> Lanes:
    """log(1 + x) for 0 <= x < 1e300."""
    k = bits_down(fma(x, ROOT_TWO, ROOT_TWO)) - EXPONENT_BIAS
    shrink = bits_up(ROUNDER - k)
    return log_of_parts(k, fma(x, shrink, shrink - 1.0))


@inline
def logarithm(x: Lanes) -> Lanes:
    """For 0 <= x < 1e300. That of zero is finite."""
    k = bits_down(x * ROOT_TWO) - EXPONENT_BIAS
    return log_of_parts(k, fma(x, bits_up(ROUNDER - k), -1.0))


@entry
def tabulate(x: Doubles, count: int, decays: Doubles, logs: Doubles) -> None:
    """Both functions at each x, so that their accuracy can be checked."""
    for i in range(0, count, WIDTH):
        store(decays, i, decay(load(x, i)))
        store(logs, i, log1p(load(x, i)))
