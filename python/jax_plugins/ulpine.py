"""JAX imports this module when it looks for back ends."""

import functools
from typing import NoReturn

from jax.extend.backend import register_backend_factory


def initialize() -> None:
    """Offers ulpine to JAX. A failure shows only to those who then ask for ulpine."""
    try:
        from ulpine.jax._plugin import register

        register()
    except Exception as error:
        register_backend_factory("ulpine", functools.partial(_fail, error), fail_quietly=True)


def _fail(error: Exception) -> NoReturn:
    raise error
