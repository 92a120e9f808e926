import os
import signal
import threading

import numpy as np
import pytest

import ulpine

ENDLESS = """
HloModule endless
is_positive {
  x = f32[] parameter(0)
  zero = f32[] constant(0)
  ROOT more = pred[] compare(x, zero), direction=GT
}
square {
  x = f32[] parameter(0)
  ROOT y = f32[] multiply(x, x)
}
ENTRY main {
  x = f32[] parameter(0)
  ROOT y = f32[] while(x), condition=is_positive, body=square
}
"""


@pytest.mark.parametrize("backend", ["cpu", "reference"])
def test_ctrl_c_stops_an_endless_loop(backend):
    run = ulpine.compile(ENDLESS, backend=backend)
    # A shell starts background jobs with SIGINT ignored.
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            threading.Timer(0.05, os.kill, (os.getpid(), signal.SIGINT)).start()
            run(np.float32(1))
    finally:
        signal.signal(signal.SIGINT, previous)
    assert np.asarray(run(np.float32(0.5))) == 0
