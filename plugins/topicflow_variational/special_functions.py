"""Special functions of float32 vectors, accurate to about five digits."""

import math
from typing import Any

import numpy as np

from topicflow_kernels.jit import inline
from topicflow_kernels.simd import convert, fma, maximum, minimum, reinterpret

INVERSE_GOLDEN_RATIO = 0.6180339887498949  # its multiples modulo 1 form a low-discrepancy sequence
_MAX_EXPONENT = 27.0  # weights are clamped at exp(-27) of the maximum, so that a product of two is not subnormal
_SQRT_HALF_BITS = 0x3F3504F3  # sqrt(0.5) as a float32 bit pattern
_LOG_2, _LOG_SQRT_2PI = math.log(2), math.log(2 * math.pi) / 2


@inline
def log(x: Any) -> Any:
    """Return log x, from x = 2^e m with m near 1 and the series of log m = 2 artanh((m - 1) / (m + 1))."""
    bits = reinterpret(x, np.int32)
    e = (bits - _SQRT_HALF_BITS) >> 23
    m = reinterpret(bits - (e << 23), np.float32)
    s = (m - 1) / (m + 1)
    t = s * s
    return fma(convert(e, np.float32), _LOG_2, s * fma(fma(fma(t, 2 / 7, 2 / 5), t, 2 / 3), t, 2))


@inline
def log_gamma(x: Any) -> Any:
    """Return log Gamma(x), from Gamma(x) = Gamma(x + 3) / (x (x + 1) (x + 2)) and Stirling's series."""
    y = x + 3
    r = 1 / y
    series = r * fma(fma(r * r, 1 / 1260, -1 / 360), r * r, 1 / 12) + _LOG_SQRT_2PI
    return fma(x - 0.5, log(y), series - y) - log(x * r * (1 - r) * (1 - 2 * r))


@inline
def exp_digamma(x: Any, shift: Any) -> Any:
    """Return exp(psi(x) + shift), from psi(x) = psi(x + 3) - 1/x - 1/(x + 1) - 1/(x + 2) and the asymptotic series."""
    r = 1 / (x + 2.5)
    asymptotic = fma(r, fma(r * r, -37 / 5760, 1 / 24), x + 2.5)
    exponent = fma(fma(x, 3, 6), x, 2) / (x * (x + 1) * (x + 2)) - shift
    u = minimum(maximum(exponent, 0), _MAX_EXPONENT) * (-1 / 32)
    power = fma(fma(fma(fma(fma(fma(u, 1 / 720, 1 / 120), u, 1 / 24), u, 1 / 6), u, 1 / 2), u, 1), u, 1)
    for _ in range(5):
        power *= power
    return asymptotic * power


@inline
def digamma_difference(x: Any, n: Any) -> Any:
    """Return psi(x + n) - psi(x).

    It applies psi(x) = psi(x + 1) - 1/x twice, then psi(x) ≈ log(x - 1/2 + 1 / (24 x - 12)).
    """
    y = x + n
    ratio = (y + 1.5 + 1 / fma(y, 24, 36)) / (x + 1.5 + 1 / fma(x, 24, 36))
    return n / y / x + n / (y + 1) / (x + 1) + log(ratio)
