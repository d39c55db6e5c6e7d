import os

from support import finish, python


def test_hosts_with_and_without_spare_cores_can_sum():
    code = """
import os, numpy as np
from montezuma_backward.distributed import World
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
world = World.join()
total = world.sum(np.ones(1))[0]
local_ranks = world.gather(world.local_rank)
if world.rank == 0:
    print(total, sorted(local_ranks))
"""
    two_hosts = os.environ | {"MPIR_CVAR_NUM_CLIQUES": "2"}
    assert finish([*python(3), "-c", code], env=two_hosts).stdout == "3.0 [0, 0, 1]\n"
