"""Each logger against its real library, offline."""

import json
import os

import pytest
from support import KEYS, TINY, latest, metrics, run
from tensorboard.backend.event_processing.event_accumulator import EventAccumulator

from montezuma_backward import Logger, api
from montezuma_backward.config import TrainConfig
from montezuma_backward.loggers.tensorboard import TensorBoardLogger


def value_losses(folder):
    return [(row["frames"], pytest.approx(row["value_loss"])) for row in metrics(folder)]


def test_tensorboard_reads_the_metrics_and_drops_what_a_resume_undoes(copy):
    def logged():
        events = EventAccumulator(str(copy / "tensorboard")).Reload().Scalars("value_loss")
        return [(event.step, event.value) for event in events]

    rows = value_losses(copy)
    assert logged() == rows
    TensorBoardLogger(TrainConfig(game="", run_dir=str(copy)), rows[3][0], 0).close()
    assert logged() == rows[:4]


def test_a_logger_of_the_users_is_opened_fed_and_closed_and_its_fault_loses_nothing(tmp_path):
    calls = []

    class Mine(Logger):
        def __call__(self, row):
            calls.append((self.config.run_dir, row["frames"]))
            assert row["update"] < 2, "the server is down"

        def close(self):
            calls.append("closed")
            raise ConnectionError

    with pytest.raises(AssertionError, match="the server is down"):
        api.train(**KEYS, run_dir=tmp_path, loggers=[Mine])
    assert calls == [(str(tmp_path), 256), (str(tmp_path), 512), "closed"]
    assert latest(tmp_path)["frames"] == 512


def test_a_missing_extra_is_named_before_a_folder_is_made(tmp_path):
    class Absent(Logger):
        extra, __call__ = "absent_tracker", print

    with pytest.raises(api.UserError, match="pip install absent_tracker"):
        api.train(run_dir=tmp_path / "run", loggers=[Absent])
    assert not (tmp_path / "run").exists()


@pytest.mark.slow
def test_weights_and_biases_gets_one_run_across_a_resume(tmp_path):
    pytest.importorskip("wandb")
    from wandb.proto.wandb_internal_pb2 import Record

    offline = {"WANDB_MODE": "offline", "WANDB_ERROR_REPORTING": "false", "HOME": str(tmp_path)}
    for frames in (500, 700):
        keys = ("loggers=wandb", f"total_frames={frames}", f"run_dir={tmp_path / 'run'}")
        run("train", *TINY, *keys, env=os.environ | offline)
    files = sorted(tmp_path.glob("run/wandb/offline-run-*/*.wandb"))
    records = [Record.FromString(data) for file in files for data in _wandb_records(file)]
    rows = [
        {
            item.key or item.nested_key[0]: json.loads(item.value_json)
            for item in record.history.item
        }
        for record in records
        if record.HasField("history")
    ]
    assert [(row["frames"], row["value_loss"]) for row in rows] == value_losses(tmp_path / "run")
    runs = [record.run for record in records if record.HasField("run")]
    assert {one.run_id for one in runs} == {(tmp_path / "run" / "wandb_run_id").read_text()}
    assert {item.key: item.value_json for item in runs[0].config.update}["ppo.clip"] == "0.2"


def _wandb_records(path):
    """An offline run is a LevelDB log: blocks of 32 KiB, of pieces that each have a header."""
    data, at, record = path.read_bytes(), 7, b""
    while at + 7 <= len(data):
        if (left := -at % 32768) and left < 7:
            at += left
            continue
        length, kind = int.from_bytes(data[at + 4 : at + 6], "little"), data[at + 6]
        record, at = record + data[at + 7 : at + 7 + length], at + 7 + length
        if kind in (1, 4):  # whole, or the last piece
            yield record
            record = b""


@pytest.mark.slow
def test_mlflow_gets_one_run_across_a_resume(tmp_path, monkeypatch):
    monkeypatch.setenv("MLFLOW_DISABLE_TELEMETRY", "true")
    monkeypatch.setenv("MLFLOW_TRACKING_URI", f"sqlite:///{tmp_path / 'mlflow.db'}")
    monkeypatch.chdir(tmp_path)
    mlflow = pytest.importorskip("mlflow")
    for frames in (500, 700):
        api.train(**KEYS, loggers=["mlflow"], total_frames=frames, run_dir="run")
    client = mlflow.MlflowClient()
    (found,) = client.search_runs(
        [client.get_experiment_by_name("montezuma_backward").experiment_id]
    )
    assert (found.info.status, found.data.params["ppo.clip"]) == ("FINISHED", "0.2")
    logged = client.get_metric_history(found.info.run_id, "value_loss")
    assert sorted((metric.step, metric.value) for metric in logged) == value_losses(
        tmp_path / "run"
    )
