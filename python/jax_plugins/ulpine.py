"""JAX imports this module when it looks for back ends."""

from typing import NoReturn

from jax.extend.backend import register_backend_factory


def initialize() -> None:
    """Offers ulpine to JAX. A failure shows only to those who then ask for ulpine."""
    _refuse("ulpine_cuda", RuntimeError("ulpine has no CUDA back end: use JAX_PLATFORMS=ulpine"))
    try:
        from ulpine.jax._plugin import register

        register()
    except Exception as error:
        _refuse("ulpine", error)


def _refuse(platform: str, error: Exception) -> None:
    def fail() -> NoReturn:
        raise error

    register_backend_factory(platform, fail, fail_quietly=True)
