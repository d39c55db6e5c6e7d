"""Weights & Biases and MLflow. Each is set up by its own environment variables."""

import os
import time
import uuid
from contextlib import suppress
from pathlib import Path
from typing import Any

from montezuma_backward.config import TrainConfig
from montezuma_backward.errors import UserError
from montezuma_backward.loggers.logger import Logger, Row, scalars
from montezuma_backward.runtime.files import atomic_write

_PROJECT = "montezuma_backward"
_FLUSH_SECONDS = 10


class _RunId:
    """Kept in the run's folder, so that a resumed run goes on with the same curves."""

    def __init__(self, config: TrainConfig, tracker: str) -> None:
        self.folder = Path(str(config.run_dir))
        self._path = self.folder / f"{tracker}_run_id"
        self.stored = self._path.read_text().strip() if self._path.is_file() else None

    def keep(self, run_id: str) -> None:
        with atomic_write(self._path) as file:
            file.write(run_id.encode())


class WandbLogger(Logger):
    extra = "wandb"

    def __init__(self, config: TrainConfig, frames: int, seconds: float) -> None:
        import wandb

        run_id = _RunId(config, "wandb")
        try:
            self._run = wandb.init(
                project=os.environ.get("WANDB_PROJECT", _PROJECT),
                name=os.environ.get("WANDB_NAME", run_id.folder.name),
                dir=os.environ.get("WANDB_DIR", run_id.folder),
                id=run_id.stored or uuid.uuid4().hex,
                config=config.flat(),
                resume="allow",
                reinit="create_new",  # beside any run of the user's own
                settings=wandb.Settings(console="off"),
            )
        except wandb.Error as error:
            raise UserError(
                f"Weights & Biases cannot start: {str(error).splitlines()[0]} "
                "Run `wandb login`, or set WANDB_MODE=offline."
            ) from error
        run_id.keep(self._run.id)
        # Its own step cannot go back, as frames do when a killed job is resumed.
        self._run.define_metric("*", step_metric="frames")

    def __call__(self, row: Row) -> None:
        self._run.log(scalars(row) | {"frames": row["frames"]})

    def close(self) -> None:
        self._run.finish()


class MLflowLogger(Logger):
    """It sends metrics in batches: each call to a store can take longer than an update."""

    extra = "mlflow"

    def __init__(self, config: TrainConfig, frames: int, seconds: float) -> None:
        import mlflow

        self._mlflow, self._sent_at = mlflow, time.monotonic()
        self._waiting: list[Any] = []
        try:
            self._client = mlflow.MlflowClient()
            self._id = self._open_run(config)
        except mlflow.MlflowException as error:
            raise UserError(
                f"MLflow cannot start: {str(error).splitlines()[0]} Check MLFLOW_TRACKING_URI."
            ) from error

    def _open_run(self, config: TrainConfig) -> str:
        client, run_id = self._client, _RunId(config, "mlflow")
        if run_id.stored:
            with suppress(self._mlflow.MlflowException):  # this store may not have it
                client.update_run(run_id.stored, "RUNNING")
                return run_id.stored
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", _PROJECT)
        known = client.get_experiment_by_name(name)
        experiment = known.experiment_id if known else client.create_experiment(name)
        new = str(client.create_run(experiment, run_name=run_id.folder.name).info.run_id)
        run_id.keep(new)
        params = [self._mlflow.entities.Param(k, str(v)) for k, v in config.flat().items()]
        client.log_batch(new, params=params)
        return new

    def __call__(self, row: Row) -> None:
        metric, now = self._mlflow.entities.Metric, int(1000 * time.time())
        self._waiting += [metric(k, v, now, row["frames"]) for k, v in scalars(row).items()]
        if time.monotonic() - self._sent_at >= _FLUSH_SECONDS:
            self._flush()

    def _flush(self) -> None:
        metrics, self._waiting, self._sent_at = self._waiting, [], time.monotonic()
        self._client.log_batch(self._id, metrics)

    def close(self) -> None:
        self._flush()
        self._client.set_terminated(self._id)
