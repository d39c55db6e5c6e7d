"""Keep a recording on disk as it grows."""

import shutil
import time
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from montezuma_backward.recording.tape import Tape


class Autosave:
    """Writes from a thread, so that a slow disk does not stall the game."""

    def __init__(
        self, tape: Tape, path: Path, origin: str, seconds: float, backup: Path | None = None
    ) -> None:
        self._backup = backup
        self._tape, self._path, self._origin, self._seconds = tape, path, origin, seconds
        self._thread = ThreadPoolExecutor(1)
        self._writing: Future[None] | None = None
        self._saved_edits, self._due = tape.edits, 0.0
        self.problem: BaseException | None = None  # why the last save failed

    def tick(self) -> None:
        if self._writing:
            if not self._writing.done():
                return
            self.problem, self._writing = self._writing.exception(), None
        tape, now = self._tape, time.monotonic()
        if tape.frames and now >= self._due and (self.problem or tape.edits != self._saved_edits):
            self._writing = self._thread.submit(tape.demo(self._origin).save, self._path)
            self._saved_edits, self._due = tape.edits, now + self._seconds

    def finish(self) -> None:
        self._thread.shutdown()
        if self._tape.frames:
            self._tape.demo(self._origin).save(self._path)
        elif self._backup:  # Rewound to nothing: undo the saves made on the way there.
            shutil.copyfile(self._backup, self._path)
        else:
            self._path.unlink(missing_ok=True)
