"""What a search learns of a game as it goes, and the cells and route matching that follow."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from montezuma_backward.config import TrackedByte
from montezuma_backward.config.sections import Elsewhere, MovingByte
from montezuma_backward.envs.atari.emulator import RAM_BYTES, Emulator
from montezuma_backward.search import progress
from montezuma_backward.search.changes import DOWN, UP, no_changes
from montezuma_backward.search.config import RamField, SearchConfig
from montezuma_backward.search.position import Coordinate, addresses_in_room, find_position
from montezuma_backward.search.rollouts import STEP_FRAMES

_MAX_CELLS_ACROSS, _MAX_STEP = 18, 32
_CELLS_PER_HOLD, _MAX_HOLD_FRAMES = 1.5, 48
_MAX_COUNTS_ACROSS = 40
_STATES_PER_ROOM, _AGREEING_ROOMS = 20, 4
_RACE_SHARE = 0.9  # of the archive, with a score below zero
_AREAS_PER_ROOM, _SPARE_AREAS = 3, 8
# What is tried, in turn, each time the search starves.
_ITEMS, _FINER, _LOSE_LIVES = 1, 2, 3


def _plain(known: MovingByte) -> dict[str, Any]:
    return known.model_dump(mode="json", exclude_defaults=True)


class View(NamedTuple):
    """Where one room keeps the position."""

    room_address: int
    room: int
    addresses: list[int]  # one for each coordinate


@dataclass
class Survey:
    """All of it is plain data, saved with the search."""

    position: list[Coordinate] = field(default_factory=list)
    views: list[View] = field(default_factory=list)  # of the rooms that were probed
    level: int | None = None  # the address of its number
    rooms: list[int] = field(default_factory=list)  # addresses, as are the next lists
    last_rooms: list[int] = field(default_factory=list)  # among `rooms`; a route ignores them
    items: list[int] = field(default_factory=list)
    banned: list[int] = field(default_factory=list)  # they once made too many areas
    repeats: list[int] = field(default_factory=list)  # so far they say nothing that others do not
    still: list[int] = field(default_factory=list)  # they have not been seen to change
    changes: list[list[int]] = field(default_factory=lambda: no_changes().tolist())
    steps: int = 0  # in which `changes` were counted
    has_lives: bool = True
    counters: list[tuple[int, int]] = field(default_factory=list)  # each address, and its span
    has_sprinted: bool = False
    pace: int | None = None  # the address of the byte whose sprint found the best play
    starved: int = 0  # how many times
    review_at: int = 0  # in frames of the search, as is the next
    probe_at: int = 0

    def __post_init__(self) -> None:
        self.position = [Coordinate(*coordinate) for coordinate in self.position]
        self.views = [View(*view) for view in self.views]

    @property
    def runs_out(self) -> bool:
        """With no lives to lose and no rooms to reach, it is time or turns that mark progress."""
        return not (self.has_lives or self.rooms)

    def count(self, changes: np.ndarray, steps: int) -> None:
        self.changes, self.steps = (changes + self.changes).tolist(), self.steps + steps

    def probe(self, emulator: Emulator, states: Sequence[bytes]) -> None:
        """States in a pause or in mid-air may show less than earlier ones did."""
        if len(found := find_position(emulator, states)) >= len(self.position):
            self.position = found
        self.views = []  # a new room's first states are all at its door

    @property
    def _is_one_view(self) -> bool:
        """Whether enough rooms have agreed that more probes would only cost frames."""
        addresses = [place.address for place in self.position]
        agree = all(view.addresses == addresses for view in self.views)
        return agree and len(self.views) >= _AGREEING_ROOMS

    def probe_rooms(self, emulator: Emulator, states: Sequence[bytes], rams: np.ndarray) -> None:
        """Each room once, when enough of these states, the best for it first, are in it."""
        if not (self.rooms and self.position):
            return
        address = self.rooms[0]
        self.views = [view for view in self.views if view.room_address == address]
        for room in sorted({*rams[:, address].tolist()} - {view.room for view in self.views}):
            rows = np.flatnonzero(rams[:, address] == room)[:_STATES_PER_ROOM]
            if len(rows) == _STATES_PER_ROOM and not self._is_one_view:
                found = addresses_in_room(emulator, [states[row] for row in rows], self.position)
                self.views.append(View(address, room, found))

    def _elsewhere(self, number: int) -> tuple[Elsewhere, ...]:
        """For that coordinate of the position."""
        rooms = defaultdict(list)
        for when, room, addresses in self.views:
            if addresses[number] != self.position[number].address:
                rooms[addresses[number], when].append(room)
        return tuple(
            Elsewhere(address=address, when=when, is_in=tuple(sorted(values)))
            for (address, when), values in sorted(rooms.items())
        )

    def choose_areas(self, rams: np.ndarray, scores: np.ndarray) -> None:
        """From the RAM and the score of each entry of the archive."""
        changes, unusable = np.array(self.changes), {place.address for place in self.position}
        # What looks like a level may be a trap, so when all else has failed the search goes back.
        is_trapped = self.starved > _LOSE_LIVES
        self.level = None if is_trapped else progress.level_byte(changes, rams, scores)
        scenes, items = (
            [address for address in found if address not in unusable]
            for found in progress.candidates(changes, self.steps, rams, scores)
        )
        totals = changes[UP] + changes[DOWN]
        self.rooms = progress.room_bytes(changes, scenes, rams, self.level)
        self.last_rooms = progress.last_room_bytes(self.rooms, rams)
        # Each area must be searched anew, so while the score rises, it alone stands for the items.
        others = {*scenes, *items} if self.starved >= _ITEMS else set()
        others -= {*self.rooms, *self.banned, self.level}
        # What changes seldom is the likeliest to be progress, and the least likely to be noise.
        order = sorted(others, key=lambda address: (address not in items, totals[address], address))
        known = self.rooms if self.level is None else [*self.rooms, self.level]
        max_areas = _SPARE_AREAS + _AREAS_PER_ROOM * progress.distinct_rows(rams[:, known])
        kept = progress.within_limit(rams, known, order, max_areas)
        self.items = kept[len(known) :]
        self.banned += sorted(others - {*kept})
        self.repeats = sorted({*kept} - {*progress.without_repeats(rams, kept), self.level})
        self.still = np.flatnonzero(totals == 0).tolist() if self.starved or not self.rooms else []
        # With a counter in the cell, a later and higher score does not replace all earlier ones.
        # A race pays for no progress, so it needs one counter for the course and one for the gates.
        wanted = 2 if (scores < 0).mean() > _RACE_SHARE else 1
        counters = progress.counters(changes, rams)[:wanted] if self.runs_out else []
        self.counters = [(address, int(np.ptp(rams[:, address]))) for address in counters]

    def widen(self) -> bool:
        """The search has starved. Returns whether the last cure has just failed."""
        self.starved, self.review_at = self.starved + 1, 0
        return self.starved == _LOSE_LIVES + 1

    def narrow(self) -> None:
        """The score has risen."""
        if self.starved:
            self.starved, self.review_at, self.banned = 0, 0, []

    def _fields(self) -> list[RamField]:
        fields = [
            RamField(name=name, address=address, role="area")
            for name, addresses in (("room", self.rooms), ("item", self.items))
            for address in sorted(addresses)
        ]
        if self.level is not None:
            fields.insert(0, RamField(name="level", address=self.level, role="stage"))
        for address, span in self.counters:
            step = 1 + span // _MAX_COUNTS_ACROSS
            fields.append(RamField(name="counter", address=address, step=step, role="area"))
        for number, (address, name, speed, span) in enumerate(self.position):
            width = max(speed, span / _MAX_CELLS_ACROSS)
            step = min(math.ceil(width / 2 if self.starved >= _FINER else width), _MAX_STEP)
            moves = self._elsewhere(number)
            fields.append(RamField(name=name, address=address, step=step, elsewhere=moves))
        return fields

    def search_config(self, base: SearchConfig) -> SearchConfig:
        """A byte that has never changed is part of the cell too: it may be the room's number."""
        keep_lives = base.keep_lives and self.starved < _LOSE_LIVES
        if not self.position:
            return base.replaced({"cells": "screen", "keep_lives": keep_lives})
        fields = self._fields()
        # A slow player needs longer presses to get anywhere.
        pairs = zip(fields[-len(self.position) :], self.position, strict=True)
        crossing = STEP_FRAMES * np.mean([known.step / place.speed for known, place in pairs])
        hold = max(base.hold_frames, min(round(_CELLS_PER_HOLD * crossing), _MAX_HOLD_FRAMES))
        base = base.replaced({"hold_frames": hold})
        still = {*self.still} - {known.address for known in fields}
        fields += [RamField(name="still", address=a, role="area") for a in sorted(still)]
        return base.replaced(
            {"cells": "ram", "fields": fields[:RAM_BYTES], "keep_lives": keep_lives}
        )

    def sprint_config(self, base: SearchConfig, pace: int) -> SearchConfig:
        places = [known for known in self._fields() if known.role == "place"]
        fields = [RamField(name="pace", address=pace, role="area"), *places]
        return base.replaced({"cells": "ram", "fields": fields})

    def tracking_fields(self) -> list[TrackedByte]:
        if not self.position:
            return []
        rooms = [address for address in self.rooms if address not in self.last_rooms]
        fields = [TrackedByte(name="room", address=address) for address in rooms]
        for number, (address, name, speed, span) in enumerate(self.position):
            within = math.ceil(max(0.75 * speed, span / _MAX_CELLS_ACROSS / 2, 2))
            moves = self._elsewhere(number)
            fields.append(TrackedByte(name=name, address=address, within=within, elsewhere=moves))
        return fields

    def game_config(self, game: str, base: SearchConfig) -> dict[str, Any]:
        """As a file in configs/game has it."""
        config = self.search_config(base)
        search = config.model_dump(mode="json", exclude_defaults=True) | {"cells": config.cells}
        fields = [f for f in self._fields() if f.address not in self.repeats or f.name == "counter"]
        search["fields"] = [_plain(known) for known in fields]
        tracked = [_plain(known) for known in self.tracking_fields()]
        tracking = {"fields": tracked} | ({} if self.pace is None else {"pace": self.pace})
        return {"game": game, "tracking": tracking, "search": search}
