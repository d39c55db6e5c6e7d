import pickle

import pytest

from montezuma_backward.config import TrainConfig
from montezuma_backward.demos import legacy
from montezuma_backward.training.demos import load_demos


def test_a_2018_file_is_imported_once_until_it_changes(first_room, tmp_path, monkeypatch):
    def write(demo):
        content = {"actions": demo.actions.tolist(), "rewards": demo.rewards.tolist()}
        (tmp_path / "old.demo").write_bytes(pickle.dumps(content))

    config = TrainConfig(game=first_room.game, demo=str(tmp_path))
    write(first_room)
    assert load_demos(config)[0].digest == first_room.digest
    with monkeypatch.context() as patch:
        patch.setattr(legacy, "find_repair", lambda *_: pytest.fail("imported again"))
        assert load_demos(config)[0].digest == first_room.digest
    write(first_room.until_score(100))
    assert load_demos(config)[0].score == 100
