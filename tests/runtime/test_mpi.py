import os

import pytest
from support import finish, python


def test_hosts_with_and_without_spare_cores_can_sum():
    code = """
import os, numpy as np
from montezuma_backward.runtime.mpi import World
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
world = World.join()
total = world.sum(np.ones(1))[0]
local_ranks = world.gather(world.local_rank)
if world.rank == 0:
    print(total, sorted(local_ranks))
"""
    two_hosts = os.environ | {"MPIR_CVAR_NUM_CLIQUES": "2"}
    assert finish([*python(3), "-c", code], env=two_hosts).stdout == "3.0 [0, 0, 1]\n"


@pytest.mark.parametrize(
    ("hosts", "expected"), [(1, [[0, 1, 2, 3]] * 4), (2, [[0, 2], [1, 3]] * 2), (3, None)]
)
def test_teams_are_equal_and_never_span_hosts(hosts, expected):
    code = """
import os
from montezuma_backward.runtime.mpi import World
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
world = World.join()
teams = world.gather(world.teams()[0].gather(world.rank))
if world.rank == 0:
    print(teams)
"""
    layout = os.environ | {"MPIR_CVAR_NUM_CLIQUES": str(hosts)}
    alone = [[0], [1], [2], [3]]
    assert finish([*python(4), "-c", code], env=layout).stdout == f"{expected or alone}\n"
