"""How JAX's primitives become StableHLO for ulpine, where JAX's default would be wrong or absent.

The defaults suit the rest: cumulative ops become reduce-window, threefry is unrolled, and
functions such as asin and erf arrive whole.
"""

from collections.abc import Callable, Sequence
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax

from ulpine._core import ElementType
from ulpine.jax import _private, _special

# ulpine provides LAPACK under the names that JAX uses on a CPU.
_LAPACK_PRIMITIVES = [
    "cholesky",
    "eig",
    "eigh",
    "geqp3",
    "geqrf",
    "hessenberg",
    "householder_product",
    "lu",
    "ormqr",
    "schur",
    "svd",
    "triangular_solve",
    "tridiagonal",
    "tridiagonal_solve",
]

# JAX expands these into many rounded steps, so they are evaluated in f64 and rounded once.
_EXPANDED_FUNCTIONS = ["bessel_i0e", "bessel_i1e", "digamma", "erf_inv", "erfc", "lgamma"]

_F32, _F64 = np.dtype(np.float32), np.dtype(np.float64)


def register(platform: str) -> None:
    rules = {name: _widened(_private.cpu_rule(name), _at_least_f32) for name in _LAPACK_PRIMITIVES}
    for name in _EXPANDED_FUNCTIONS:
        rules[name] = _widened(_private.default_rule(name), _always_f64)
    # As calls, so that retype and audit take each for one op.
    rules["erfc"] = _in_f32(jax.jit(_special.erfc), rules["erfc"])
    rules["erf_inv"] = _in_f32(jax.jit(_special.erf_inv), rules["erf_inv"])
    rules["lgamma"] = _exact_at_one_and_two(rules["lgamma"])
    rules["integer_pow"] = _widened(_private.default_rule("integer_pow"), _type_for_power)
    rules["exp2"] = _for_real_types("exp2", _exp2_rule)
    rules["logistic"] = _for_real_types("logistic", lambda _, x, **__: [_private.emit_logistic(x)])
    rules["scaled_matmul"] = _private.traced_rule(_scaled_matmul, multiple_results=True)
    # Later versions of JAX have ops that the StableHLO which ulpine reads does not.
    if _private.has_primitive("log2"):
        rules["log2"] = _for_real_types("log2", _widened(_private.traced_rule(_log2), _always_f64))
    if _private.has_primitive("fma"):
        rules["fma"] = _private.traced_rule(_fma)
        rules["fmuladd"] = _private.traced_rule(_multiply_add)
    for name, rule in rules.items():
        _private.set_rule(platform, name, rule)


def _is_real_float(dtype: np.dtype[Any]) -> bool:
    return bool(jnp.issubdtype(dtype, jnp.floating))


def _for_real_types(primitive: str, rule: _private.Rule) -> _private.Rule:
    default = _private.default_rule(primitive)

    def choose(ctx: Any, x: Any, **params: Any) -> Sequence[Any]:
        return (rule if _is_real_float(ctx.avals_in[0].dtype) else default)(ctx, x, **params)

    return choose


def _widened(inner: _private.Rule, choose_type: Callable[..., np.dtype[Any]]) -> _private.Rule:
    """Runs a rule on real floats in the type that is chosen, and rounds each result once."""

    def rule(ctx: Any, *operands: Any, **params: Any) -> Sequence[Any]:
        narrow = ctx.avals_in[0].dtype
        wide = choose_type(narrow, **params) if _is_real_float(narrow) else narrow
        if wide == narrow:
            return inner(ctx, *operands, **params)

        def widen(avals: Sequence[Any]) -> list[Any]:
            return [aval.update(dtype=wide) if aval.dtype == narrow else aval for aval in avals]

        def convert(values: Sequence[Any], avals: Sequence[Any], dtype: np.dtype[Any]) -> list[Any]:
            return [
                _private.emit_convert(value, dtype) if aval.dtype == narrow else value
                for value, aval in zip(values, avals, strict=True)
            ]

        with jax.enable_x64(True):
            wide_ctx = ctx.replace(avals_in=widen(ctx.avals_in), avals_out=widen(ctx.avals_out))
            results = inner(wide_ctx, *convert(operands, ctx.avals_in, wide), **params)
        return convert(results, ctx.avals_out, narrow)

    return rule


def _in_f32(function: Callable[[jax.Array], jax.Array], otherwise: _private.Rule) -> _private.Rule:
    def rule(ctx: Any, x: Any, **params: Any) -> Sequence[Any]:
        if ctx.avals_in[0].dtype != _F32:
            return otherwise(ctx, x, **params)
        with jax.enable_x64(True):
            return _private.traced_rule(function)(ctx, x)

    return rule


def _exact_at_one_and_two(lgamma: _private.Rule) -> _private.Rule:
    """The series misses these zeros by about 1e-15, which no rounding would hide."""
    mend = _private.traced_rule(lambda x, y: jnp.where((x == 1) | (x == 2), 0, y))

    def rule(ctx: Any, x: Any, **params: Any) -> Sequence[Any]:
        both = ctx.replace(avals_in=[*ctx.avals_in, *ctx.avals_out])
        return mend(both, x, *lgamma(ctx, x, **params))

    return rule


def _always_f64(_: np.dtype[Any], **__: Any) -> np.dtype[Any]:
    return _F64


def _at_least_f32(dtype: np.dtype[Any], **_: Any) -> np.dtype[Any]:
    return _F64 if dtype == _F64 else _F32


def _type_for_power(dtype: np.dtype[Any], *, y: int) -> np.dtype[Any]:
    if -1 <= y <= 2:  # One rounding at most.
        return dtype
    format = ElementType(dtype)
    if format.bits >= 32:  # Each product adds half an ULP of error.
        return dtype if 0 < y <= 4 else _F64
    is_exact_in_f32 = 0 < y * (format.mantissa_bits + 1) <= 24
    return _F32 if is_exact_in_f32 else _F64


def _power_of_two(x: jax.Array) -> jax.Array:
    return lax.pow(lax.full_like(x, 2), x)


# StableHLO has no exp2, so it travels as a composite that ulpine reads as its own opcode.
_exp2 = lax.composite(_power_of_two, name="ulpine.exp2")


def _exp2_rule(ctx: Any, x: Any, **_: Any) -> Sequence[Any]:
    # JAX cannot lower a composite in a program with symbolic sizes.
    function = _power_of_two if ctx.dim_var_values else _exp2
    return _private.traced_rule(function)(ctx, x)


def _log2(x: jax.Array, **_: Any) -> jax.Array:
    quotient = lax.log(x) / np.log(2)
    whole = jnp.round(quotient)
    is_power_of_two = (lax.exp2(whole) == x) & (abs(quotient - whole) < 1e-12)
    return jnp.where(is_power_of_two, whole, quotient)


def _fma(*operands: jax.Array) -> Any:
    a, b, c = jnp.broadcast_arrays(*operands)
    return jax.ffi.ffi_call("ulpine.fma", a)(a, b, c)


def _multiply_add(a: jax.Array, b: jax.Array, c: jax.Array) -> jax.Array:
    """Fusing is optional here, but JAX promises to work in at least f32."""
    wide = _F64 if a.dtype == _F64 else _F32
    return (a.astype(wide) * b.astype(wide) + c.astype(wide)).astype(a.dtype)


def _scaled_matmul(
    lhs: jax.Array,
    rhs: jax.Array,
    lhs_scale: jax.Array,
    rhs_scale: jax.Array,
    *,
    preferred_element_type: np.dtype[Any],
) -> list[jax.Array]:
    """[batch, m, k] times [batch, n, k], with a scale for each block along k."""
    product = lax.scaled_dot(
        lhs,
        rhs,
        lhs_scale=lhs_scale,
        rhs_scale=rhs_scale,
        dimension_numbers=(((2,), (2,)), ((0,), (0,))),
        preferred_element_type=preferred_element_type,
    )
    return [product]
