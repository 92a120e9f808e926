"""Registers the PJRT plugin with JAX, and all that JAX needs in Python to use it."""

import atexit
import warnings
from pathlib import Path

import jax

from ulpine import _core
from ulpine.errors import Unsupported

PLATFORM = "ulpine"
TESTED_VERSIONS = ("0.10.2", "0.11.2", "0.12.2")

# Below the CPU's 0, so that installing ulpine does not change the default back end.
_PRIORITY = -100


def register() -> None:
    """Raises Unsupported, naming the tested versions, if this JAX is too different."""
    if jax.__version__ in TESTED_VERSIONS:
        _register()
        return
    untested = f"ulpine is tested with JAX {', '.join(TESTED_VERSIONS)}, not {jax.__version__}"
    try:
        _register()
    except Exception as error:
        raise Unsupported(f"{untested}, and cannot work with it: {error!r}") from error
    if PLATFORM in _selected_platforms():
        warnings.warn(untested, stacklevel=1)


def _register() -> None:
    # These import JAX's private modules, which an untested version may lack.
    from ulpine.jax import _callbacks, _dlpack, _lowerings, _pallas, _private

    library = Path(_core.__file__).with_name("libulpine.so")
    selected = _selected_platforms()
    _private.register_plugin(
        PLATFORM, library, _PRIORITY, {"is_selected": int(PLATFORM in selected)}
    )
    # Runs before JAX's own handler, which waits for processes that may be waiting for this one.
    atexit.register(_core._leave_job)
    _lowerings.register(PLATFORM)
    _callbacks.register(PLATFORM)
    _pallas.register(PLATFORM)
    _dlpack.register(PLATFORM, is_default=selected[:1] == [PLATFORM])
    if selected and "cpu" not in selected:
        # JAX puts the arguments of every callback on a CPU device.
        _private.start_cpu_with(PLATFORM)


def _selected_platforms() -> list[str]:
    platforms: str | None = jax.config.values["jax_platforms"]
    return platforms.split(",") if platforms else []
