"""Time what ranks exchange. Run this module under mpirun."""

import time

import numpy as np

from montezuma_backward.models.policy import Policy
from montezuma_backward.runtime.mpi import World
from montezuma_backward.training.settings import train_config


def median_seconds(world: World, values: np.ndarray) -> float:
    times = []
    for _ in range(31):
        began = time.perf_counter()
        world.sum(values)
        times.append(time.perf_counter() - began)
    return float(np.median(times))


def main() -> None:
    world = World.join()
    sizes = {"counts": 64}
    for preset in ("backward", "paper"):
        config, _ = train_config({"preset": preset})
        policy = Policy(config.observation.shape, 18, config.policy)
        sizes[f"gradient, {preset}"] = sum(parameter.numel() for parameter in policy.parameters())
    for name, size in sizes.items():
        seconds = median_seconds(world, np.zeros(size, np.float32))
        if world.rank == 0:
            print(
                f"| {name} | {4 * size:,} bytes | {1000 * seconds:.3f} ms on {world.size} ranks |"
            )


if __name__ == "__main__":
    main()
