"""Bring the content of an older checkpoint up to the present format, one version at a time."""

from typing import Any

FORMAT_VERSION = 3
Content = dict[str, Any]

# The first that a weight's name begins with is replaced.
_RENAMED_IN_2 = {
    "pixels.scenes.backgrounds": "encoder.backgrounds.images",
    "pixels.gauge.looks": "encoder.film.templates",
    "pixels.gauge.": "encoder.film.",
    "pixels.close_up.finder.looks": "encoder.crop.locator.filters",
    "pixels.close_up.finder.bids": "encoder.crop.locator.head",
    "pixels.close_up.finder.": "encoder.crop.locator.",
    "pixels.close_up.": "encoder.crop.",
    "pixels.": "encoder.",
    "gru.": "memory.cell.",
}


def migrated(content: Content, version: int) -> Content:
    for step in (_to_version_2, _to_version_3)[version - 1 :]:
        content = step(content)
    return content


def _renamed(name: str) -> str:
    old = next((prefix for prefix in _RENAMED_IN_2 if name.startswith(prefix)), "")
    return _RENAMED_IN_2.get(old, "") + name.removeprefix(old)


def _to_version_2(content: Content) -> Content:
    config = content["config"]
    config["policy"].setdefault("pad_edges", False)  # its default at the time
    content["weights"] = {_renamed(name): value for name, value in content["weights"].items()}
    if config.get("env"):
        content["observation_shape"] = tuple(content["weights"]["dense.weight"].shape[1:])
    if trainer := content.get("trainer"):
        trainer["evaluation_due_at"] = trainer.pop("trial_due_at", None)
        trainer["auxiliary"] = []
        # Schedules followed the share of the budget that was spent.
        frames, minutes = config["total_frames"], config["max_minutes"]
        by_frames = content["frames"] / frames if frames else 0.0
        by_time = content["seconds"] / 60 / minutes if minutes else 0.0
        trainer["schedule_progress"] = min(max(by_frames, by_time), 1.0)
    return content


def _to_version_3(content: Content) -> Content:
    policy = content["config"]["policy"]
    if content["config"].get("env"):
        policy["encoder"] = policy.get("encoder") or "flat"  # its default at the time
    return content
