import gymnasium as gym
import pytest
import torch
from support import AGENT

from montezuma_backward import load_agent
from montezuma_backward.errors import UserError


def stock_scores(path, episodes, steps, enough):
    agent = load_agent(path, seed=0)
    env = agent.wrap(gym.make("ALE/MontezumaRevenge-v5", frameskip=1))
    for seed in range(episodes):
        observation, _ = env.reset(seed=seed)
        agent.reset()
        score = 0
        for _ in range(steps):
            observation, reward, terminated, _, _ = env.step(agent.act(observation))
            score += reward
            if terminated or score >= enough:
                break
        yield score


def test_the_first_room_agent_opens_the_door_on_a_stock_environment():
    assert sum(score >= 400 for score in stock_scores(AGENT, 10, 1000, 400)) >= 8


@pytest.mark.slow
def test_the_best_agent_passes_its_demo_on_a_stock_environment():
    scores = stock_scores(AGENT.with_name("montezuma.pt"), 5, 8000, 50_000)
    assert any(score >= 50_000 for score in scores)


def test_an_environment_that_does_not_fit_is_refused():
    agent = load_agent(AGENT)
    with pytest.raises(UserError, match="frameskip=1"):
        agent.wrap(gym.make("ALE/MontezumaRevenge-v5"))
    with pytest.raises(UserError, match="18 actions of montezuma_revenge"):
        agent.wrap(gym.make("ALE/Pong-v5", frameskip=1))
    with pytest.raises(UserError, match=r"agent\.wrap"):
        agent.act(gym.make("ALE/MontezumaRevenge-v5").reset()[0])


def test_damaged_foreign_and_newer_checkpoints_are_refused(tmp_path):
    path, whole = tmp_path / "agent.pt", AGENT.read_bytes()
    middle = len(whole) // 2
    for damaged in (b"", whole[:middle], whole[:middle] + b"altered!" + whole[middle + 8 :]):
        path.write_bytes(damaged)
        with pytest.raises(UserError, match="damaged"):
            load_agent(path)
    torch.save({"weights": torch.zeros(1)}, path)
    with pytest.raises(UserError, match="not a checkpoint"):
        load_agent(path)
    torch.save(torch.load(AGENT) | {"format_version": 99}, path)
    with pytest.raises(UserError, match="Upgrade"):
        load_agent(path)
