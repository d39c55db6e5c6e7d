"""Metrics as TensorBoard's event files."""

import time
from pathlib import Path

from montezuma_backward.checkpoints.run_folder import RunFolder
from montezuma_backward.config import TrainConfig
from montezuma_backward.loggers.logger import Logger, Row, scalars
from montezuma_backward.runtime.files import naming


class TensorBoardLogger(Logger):
    """Not a `SummaryWriter`, whose thread would hide a full disk."""

    def __init__(self, config: TrainConfig, frames: int, seconds: float) -> None:
        from tensorboardX.proto.event_pb2 import Event, SessionLog  # only rank 0 pays for these
        from tensorboardX.record_writer import RecordWriter

        folder = RunFolder(Path(str(config.run_dir))).tensorboard
        folder.mkdir(exist_ok=True)
        self._path = folder / f"events.out.tfevents.{time.time_ns()}"
        self._event, self._file = Event, RecordWriter(str(self._path))
        self._write(file_version="brain.Event:2")
        # Tells TensorBoard to drop what a killed job logged after its last checkpoint.
        self._write(step=frames + 1, session_log=SessionLog(status=SessionLog.START))

    def __call__(self, row: Row) -> None:
        values = [{"tag": tag, "simple_value": value} for tag, value in scalars(row).items()]
        self._write(step=row["frames"], summary={"value": values})

    def _write(self, **fields: object) -> None:
        with naming(self._path):
            self._file.write(self._event(wall_time=time.time(), **fields).SerializeToString())
            self._file.flush()

    def close(self) -> None:
        with naming(self._path):
            self._file.close()
