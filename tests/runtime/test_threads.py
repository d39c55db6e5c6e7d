import os
import sys

import pytest
from support import finish


def openmp_settings(module, **variables):
    """As the OpenMP runtime reports them when torch loads it."""
    env = {key: value for key, value in os.environ.items() if key != "OMP_WAIT_POLICY"}
    return finish(
        [sys.executable, "-c", f"import montezuma_backward.{module}"],
        env=env | {"OMP_DISPLAY_ENV": "VERBOSE"} | variables,
    ).stderr


@pytest.mark.skipif(sys.platform != "linux", reason="the report is that of GNU's OpenMP")
def test_idle_threads_do_not_spin_unless_the_user_asks():
    assert "GOMP_SPINCOUNT = '0'" in openmp_settings("solve")
    assert "OMP_WAIT_POLICY = 'ACTIVE'" in openmp_settings("solve", OMP_WAIT_POLICY="ACTIVE")
