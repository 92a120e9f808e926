import pytest


@pytest.fixture
def on_ulpine():
    """Makes ulpine's device JAX's default for one test, and gives it."""
    import jax

    device = jax.devices("ulpine")[0]
    with jax.default_device(device):
        yield device
