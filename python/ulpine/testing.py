"""Comparisons of arrays that work on every format, and report errors in ULPs.

The format is that of `actual`. `expected` may be wider, and is broadcast if it is a scalar. NaN
equals NaN, the two zeros are equal, and an infinity equals only itself.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ulpine._core import ElementType, Literal, asliteral
from ulpine.errors import InvalidInput

__all__ = ["assert_allclose", "assert_ulp", "default_tolerances", "ulp_error"]

# It holds every float and 64-bit integer, and no difference of two overflows.
_Reals = NDArray[np.longdouble]


def default_tolerances(format: object) -> tuple[float, float]:
    """The `rtol` and `atol` that `assert_allclose` uses. Both are 0 for integers.

    A narrow result is rounded once from a wide one, so it is allowed one step. f32 and f64 also
    carry the error of their sums. `atol` is for sums of terms near 1 that cancel.
    """
    type = _real_part(ElementType(format))
    if type.kind != "float":
        return 0.0, 0.0
    step = 2.0**-type.mantissa_bits
    if type.mantissa_bits >= _F32.mantissa_bits:
        return 128 * step, 128 * step
    return step, max(type.min_positive, default_tolerances(_F32)[1])


def ulp_error(actual: object, expected: object) -> NDArray[np.float64]:
    """Each error, in units of the format's spacing between the two values' least magnitude and
    the next. It is infinite where just one is NaN or infinite. Complex parts count separately, and
    the worse is given.
    """
    return _Comparison(actual, expected).ulps.astype(np.float64)


def assert_ulp(actual: object, expected: object, max_ulp: float = 1, *, err_msg: str = "") -> None:
    """Fails if an error is above `max_ulp`. Against exact values, 0.5 means correctly rounded."""
    __tracebackhide__ = True
    _check_limits(max_ulp=max_ulp)
    comparison = _Comparison(actual, expected)
    comparison.require(comparison.ulps <= max_ulp, f"{max_ulp:g} ULP", err_msg)


def assert_allclose(
    actual: object,
    expected: object,
    rtol: float | None = None,
    atol: float | None = None,
    *,
    err_msg: str = "",
) -> None:
    """Fails unless |actual - expected| <= atol + rtol * |expected| everywhere."""
    __tracebackhide__ = True
    comparison = _Comparison(actual, expected)
    default_rtol, default_atol = default_tolerances(comparison.type)
    rtol, atol = default_rtol if rtol is None else rtol, default_atol if atol is None else atol
    _check_limits(rtol=rtol, atol=atol)
    size = np.hypot(*np.where(np.isfinite(comparison.expected), comparison.expected, 0))
    is_close = np.hypot(*comparison.errors) <= atol + rtol * size
    comparison.require(is_close, f"rtol={rtol:g}, atol={atol:g}", err_msg)


_F32 = ElementType("f32")


def _real_part(type: ElementType) -> ElementType:
    return ElementType(np.finfo(type.dtype).dtype) if type.kind == "complex" else type


def _check_limits(**limits: float) -> None:
    for name, limit in limits.items():
        if not 0 <= limit < np.inf:
            raise InvalidInput(f"{name} must be finite and not negative, but is {limit}")


def _as_literal(array: object) -> Literal:
    is_python = isinstance(array, (int, float, complex, list, tuple))
    return asliteral(np.asarray(array) if is_python else array)


def _parts(array: Literal) -> _Reals:
    """The real and the imaginary parts, along a new first dimension."""
    kind, is_signed = array.type.kind, array.type.signed
    wide = {"complex": "c128", "float": "f64"}.get(kind, "s64" if is_signed else "u64")
    values = np.asarray(array.astype(wide))
    return np.stack([values.real, values.imag]).astype(np.longdouble)


def _spacing(type: ElementType, magnitudes: _Reals) -> Any:
    if type.kind != "float":
        return 1
    _, exponents = np.frexp(np.clip(magnitudes, type.min_positive, type.max))
    return np.maximum(np.ldexp(0.5, exponents.astype(int) - type.mantissa_bits), type.min_positive)


class _Comparison:
    def __init__(self, actual: object, expected: object) -> None:
        __tracebackhide__ = True
        got, want = _as_literal(actual), _as_literal(expected)
        if want.shape not in ((), got.shape):
            raise AssertionError(f"the shape is {got.shape}, but {want.shape} was expected")
        self.type = got.type
        self.actual = _parts(got)
        self.expected = np.stack([np.broadcast_to(part, got.shape) for part in _parts(want)])

        is_same = (self.actual == self.expected) | (np.isnan(self.actual) & np.isnan(self.expected))
        is_finite = np.isfinite(self.actual) & np.isfinite(self.expected)
        x, y = np.where(is_finite, [self.actual, self.expected], 0)
        self.errors = np.where(is_finite | is_same, abs(x - y), np.inf)
        spacing = _spacing(_real_part(self.type), np.minimum(abs(x), abs(y)))
        self.ulps = np.asarray((self.errors / spacing).max(axis=0))

    def require(self, is_good: Any, limit: str, err_msg: str) -> None:
        __tracebackhide__ = True
        if np.all(is_good):
            return
        worst = np.unravel_index(np.where(is_good, -1, self.ulps).argmax(), self.ulps.shape)
        place = ", ".join(map(str, worst))
        raise AssertionError(
            f"{np.count_nonzero(~is_good)} of {self.ulps.size} {self.type.name} values differ by"
            f" more than {limit}\nworst at [{place}]: {self._show(self.actual, worst)}, but"
            f" {self._show(self.expected, worst)} was expected ({float(self.ulps[worst]):.4g} ULP)"
            f"\n{err_msg}".rstrip()
        )

    def _show(self, parts: _Reals, index: tuple[Any, ...]) -> complex:
        real, imaginary = (part[index] for part in parts)
        if imaginary != 0:
            return complex(real, imaginary)
        is_integer = self.type.kind in ("integer", "boolean") and real.is_integer()
        return int(real) if is_integer else float(real)
