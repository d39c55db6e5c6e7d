"""What a search learns of a game as it goes, and the cells and route matching that follow."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from montezuma_backward.config import TrackedByte
from montezuma_backward.envs.atari.emulator import RAM_BYTES, Emulator
from montezuma_backward.search import progress
from montezuma_backward.search.changes import DOWN, UP, WITH_SCENE, no_changes
from montezuma_backward.search.config import RamField, SearchConfig
from montezuma_backward.search.position import Coordinate, find_position

_CELL_STEPS, _MAX_CELLS_ACROSS, _MAX_STEP = 2, 24, 32
_MAX_COUNTS_ACROSS = 40
_RACE_SHARE = 0.9  # of the archive, with a score below zero
_PURE_SHARE, _ROOM_GAIN = 0.9, 1.3
_SCENES_PER_AREA_LIMIT = 4
# What is tried, in turn, each time the search starves.
_FINER, _LOSE_LIVES = 1, 2


@dataclass
class Survey:
    """All of it is plain data, saved with the search."""

    position: list[Coordinate] = field(default_factory=list)
    scenes: list[int] = field(default_factory=list)  # addresses, as are the next lists
    items: list[int] = field(default_factory=list)
    rooms: list[int] = field(default_factory=list)  # the fewest scene bytes that name the room
    banned: list[int] = field(default_factory=list)  # they once made too many areas
    repeats: list[int] = field(default_factory=list)  # so far they say nothing that others do not
    still: list[int] = field(default_factory=list)  # they have not been seen to change
    changes: list[list[int]] = field(default_factory=lambda: no_changes().tolist())
    steps: int = 0  # in which `changes` were counted
    has_lives: bool = True
    counters: list[tuple[int, int]] = field(default_factory=list)  # each address, and its span
    starved: int = 0  # how many times
    review_at: int = 0  # in frames of the search, as is the next
    probe_at: int = 0

    def __post_init__(self) -> None:
        self.position = [Coordinate(*coordinate) for coordinate in self.position]

    def count(self, changes: np.ndarray, steps: int) -> None:
        self.changes, self.steps = (changes + self.changes).tolist(), self.steps + steps

    def probe(self, emulator: Emulator, states: Sequence[bytes]) -> None:
        """States in a pause or in mid-air may show less than earlier ones did."""
        if len(found := find_position(emulator, states)) >= len(self.position):
            self.position = found

    def choose_areas(self, rams: np.ndarray, scores: np.ndarray) -> None:
        """From the RAM and the score of each entry of the archive."""
        changes, max_areas = np.array(self.changes), 16 + math.sqrt(self.steps) / 5
        unusable = {*self.banned, *(coordinate.address for coordinate in self.position)}
        scenes, items = (
            [address for address in found if address not in unusable]
            for found in progress.candidates(changes, self.steps, rams, scores)
        )
        self.scenes = progress.within_limit(rams, [], scenes, _SCENES_PER_AREA_LIMIT * max_areas)
        kept = progress.within_limit(rams, self.scenes, items, max_areas)
        self.items = kept[len(self.scenes) :]
        self.banned += sorted({*scenes, *items} - {*kept})
        totals = changes[UP] + changes[DOWN]
        self.still = np.flatnonzero(totals == 0).tolist()
        pure = [a for a in scenes if changes[WITH_SCENE, a] >= _PURE_SHARE * totals[a]]
        pure.sort(key=lambda address: -len(np.unique(rams[:, address])))
        self.rooms = progress.without_repeats(rams, pure, _ROOM_GAIN)
        # With no lives to lose, time or turns run out: a later, higher score must not replace all.
        # A race pays for no progress, so it needs one counter for the course and one for the gates.
        wanted = 0 if self.has_lives else 2 if (scores < 0).mean() > _RACE_SHARE else 1
        counters = progress.counters(changes)[:wanted]
        self.counters = [(address, int(np.ptp(rams[:, address]))) for address in counters]
        order = sorted(kept, key=lambda address: address not in self.rooms)
        self.repeats = sorted({*kept} - {*progress.without_repeats(rams, order)})

    def widen(self) -> bool:
        """The search has starved. Returns whether anything is left to try."""
        self.starved, self.review_at = self.starved + 1, 0
        return self.starved <= _LOSE_LIVES

    def _fields(self) -> list[RamField]:
        fields = [
            RamField(name=name, address=address, role="area")
            for name, addresses in (("scene", self.scenes), ("item", self.items))
            for address in sorted(addresses)
        ]
        for address, span in self.counters:
            step = 1 + span // _MAX_COUNTS_ACROSS
            fields.append(RamField(name="counter", address=address, step=step, role="area"))
        for address, name, speed, span in self.position:
            width = max(_CELL_STEPS * speed, span / _MAX_CELLS_ACROSS)
            step = min(math.ceil(width / 2 if self.starved >= _FINER else width), _MAX_STEP)
            fields.append(RamField(name=name, address=address, step=step))
        return fields

    def search_config(self, base: SearchConfig) -> SearchConfig:
        """A byte that has never changed is part of the cell too: it may be the room's number."""
        keep_lives = base.keep_lives and self.starved < _LOSE_LIVES
        if not self.position:
            return base.replaced({"cells": "screen", "keep_lives": keep_lives})
        fields = self._fields()
        still = {*self.still} - {known.address for known in fields}
        fields += [RamField(name="still", address=a, role="area") for a in sorted(still)]
        return base.replaced(
            {"cells": "ram", "fields": fields[:RAM_BYTES], "keep_lives": keep_lives}
        )

    def tracking_fields(self) -> list[TrackedByte]:
        if not self.position:
            return []
        fields = [TrackedByte(name="room", address=address) for address in self.rooms]
        for address, name, speed, _ in self.position[:2]:
            within = max(math.ceil(0.75 * speed), 2)
            fields.append(TrackedByte(name=name, address=address, within=within))
        return fields

    def game_config(self, game: str, base: SearchConfig) -> dict[str, Any]:
        """As a file in configs/game has it."""
        config = self.search_config(base)
        search = config.model_dump(mode="json", exclude_defaults=True) | {"cells": config.cells}
        fields = [f for f in self._fields() if f.address not in self.repeats or f.name == "counter"]
        search["fields"] = [known.model_dump(exclude_defaults=True) for known in fields]
        tracked = [known.model_dump(exclude_defaults=True) for known in self.tracking_fields()]
        return {"game": game, "tracking": {"fields": tracked}, "search": search}
