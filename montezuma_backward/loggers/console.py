"""Show how training is going, and warn when it is stuck."""

from collections import Counter, deque
from statistics import fmean

from montezuma_backward.config import TrainConfig
from montezuma_backward.curriculum.manager import ResetManager
from montezuma_backward.loggers.logger import Row
from montezuma_backward.runtime.display import Display, clock

_SPEED_ROWS = 20
# Bringing the starting point to 0 takes about this share of a run, and mastery the rest.
_CURRICULUM_SHARE = 0.9


def _frames_to_learn(row: Row) -> float:
    return float(row["frames_to_learn" if row.get("segments", 1) > 1 else "starting_point"])


class Progress:
    def __init__(
        self,
        display: Display,
        config: TrainConfig,
        manager: ResetManager,
        frames: int,
        seconds: float,
    ) -> None:
        self._display = display
        self._config, self._last_start = config, manager.last_start
        self._moves_back = manager.rules[0].movable
        self._recent = deque([(frames, seconds)], maxlen=_SPEED_ROWS)
        self._score = ""

    def report(self, row: Row) -> None:
        self._recent.append((row["frames"], row["seconds"]))
        frames, seconds = self._recent[0]
        speed = (row["frames"] - frames) / (row["seconds"] - seconds)
        covered = 1 - _frames_to_learn(row) / self._last_start if self._last_start else 1.0
        standing = f"starting point {row['starting_point']:,} of {self._last_start:,}"
        if row.get("segments", 1) > 1:
            standing += f", in {row['segments']:.2g} segments"
        if not self._moves_back:
            covered = min(self._config.budget_spent(row["frames"], row["seconds"]), 1)
        if row["expected_failures"] is not None:
            standing = f"expected failures per pass {row['expected_failures']:.1f}"
        if row.get("own_start_share") or row.get("new_start_success"):
            standing += f" | on new starts {row['new_start_success']:.0%}"
        if "evaluation_success" in row:
            self._score = f" | evaluation success {row['evaluation_success']:.0%}"
        elif scores := row.get("evaluation", row.get("initial_evaluation")):
            self._score = f" | evaluation score {fmean(scores):,.0f}"
        lines = [
            f"{standing} | success {row['success_rate']:.0%}{self._score}",
            f"{row['frames']:,} frames in {clock(row['seconds'])} | {speed:,.0f} frames/s"
            f" | time left {self._time_left(row, speed, covered)}",
        ]
        self._display.show(lines, covered)

    def _time_left(self, row: Row, speed: float, covered: float) -> str:
        config, budgets = self._config, []
        if config.total_frames:
            budgets.append((config.total_frames - row["frames"]) / speed)
        if config.max_minutes:
            budgets.append(60 * config.max_minutes - row["seconds"])
        if budgets:
            return clock(max(min(budgets), 0))
        mastery = min((row["power_on_rate"] or 0) / config.curriculum.mastery_rate, 1)
        # Episodes lengthen as the start moves back, so cost grows with the square of the distance.
        done = _CURRICULUM_SHARE * covered**2 + (1 - _CURRICULUM_SHARE) * mastery
        if not (config.stops_when_mastered and config.curriculum.enabled) or done < 0.02:
            return "unknown"
        return f"roughly {clock(row['seconds'] * (1 - done) / done)}"


_CURES = {
    "life_lost": "curriculum.window_frames= doubled, so that episodes start before the danger",
    "fell_behind": "curriculum.allowed_lag= doubled, or a demo with no long wait for a reward",
    "game_over": "a demo that keeps a spare life there",
    "time_limit": "a larger curriculum.allowed_lag= or play.max_episode_frames=",
}


class StallWatch:
    """Warns after every `patience_frames` of training with no new earliest starting point."""

    def __init__(self, patience_frames: int) -> None:
        self._patience = patience_frames
        self._earliest = (float("inf"), float("inf"))
        self._since = self._warn_at = 0
        self._failures: Counter[tuple[str, int, int]] = Counter()

    def warning(self, row: Row) -> str | None:
        point, frames = row["starting_point"], row["frames"]
        left = (row.get("segments", 1), _frames_to_learn(row))
        if left < self._earliest or point == 0:
            self._earliest, self._since, self._warn_at = left, frames, frames + self._patience
            self._failures.clear()
        if "places" not in row:
            return None
        table = row["places"][row["starting_points"].index(point)]
        for reason, counts in table["failures"].items():
            for place, count in enumerate(counts):
                self._failures[reason, place * table["width"], table["width"]] += count
        if frames < self._warn_at or not self._failures.total():
            return None
        self._warn_at = frames + self._patience
        reasons: Counter[str] = Counter()
        for (reason, *_), count in self._failures.items():
            reasons[reason] += count
        ((reason, count),) = reasons.most_common(1)
        _, first, width = next(key for key, _ in self._failures.most_common() if key[0] == reason)
        return (
            f"The starting point has been stuck at frame {point:,} for {frames - self._since:,} "
            f"frames of training. {count / reasons.total():.0%} of failures are {reason}, most "
            f"often at frames {first:,} to {first + width:,} of the demo. `report` shows the "
            f"place. Try {_CURES.get(reason, 'another demo')}; or preset=guided."
        )
