"""Draw the README's pictures from the bundled agents: a clip, and the curriculum at work."""

from pathlib import Path

from montezuma_backward import Demo, load_agent
from montezuma_backward.reporting import plots
from montezuma_backward.reporting.curves import Curve
from montezuma_backward.reporting.footage import record_beside
from montezuma_backward.reporting.history import History

ROOT = Path(__file__).parent.parent
OUT = ROOT / "docs" / "results"

if __name__ == "__main__":
    agent = load_agent(ROOT / "agents" / "montezuma.pt", seed=0)
    demo = Demo.load(ROOT / "demos" / "montezuma-long.demo")
    record_beside(agent, demo, OUT / "agent.gif", frames=5600, speed=10)

    history = History.read(ROOT / "agents" / "montezuma-first-room.jsonl")
    curve = Curve(history.column("frames"), history.column("starting_point"))
    title = "First room: the demo's frame at which episodes start"
    (OUT / "curriculum.svg").write_bytes(plots.lines(title, {"seed 0": curve}))
