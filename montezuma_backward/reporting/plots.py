"""Curves and heat maps, as SVG."""

import io
import warnings
from collections.abc import Callable, Mapping

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, FuncFormatter

from montezuma_backward.reporting.curves import Curve, curve_of, mean_curve, metric_names
from montezuma_backward.reporting.history import History
from montezuma_backward.reporting.success_map import SuccessMap

_STYLE = {
    "svg.fonttype": "none",
    "svg.hashsalt": "montezuma_backward",
    "text.parse_math": False,  # a run's name may hold a dollar sign
    "axes.spines.top": False,
    "axes.spines.right": False,
}
_FRAMES = "frames of training"
_TITLES = {
    "starting_point": "Starting point, as a frame of the demo",
    "evaluation": "Score in periodic evaluation (95% interval)",
    "expected_failures": "Expected failures per pass of the demo",
    "success_rate": "Success where episodes start",
    "power_on_rate": "Success from the game's start, in training",
    "policy_loss": "Policy loss",
    "value_loss": "Value loss",
    "imitation_loss": "Imitation loss",
    "entropy": "Entropy",
    "approx_kl": "KL divergence per update",
    "learning_rate": "Learning rate",
    "frames_per_second": "Frames per second",
}
_NOT_DRAWN = (
    "seconds",
    "episodes",
    "successes",
    "endings/",
    "mean_",
    "grad_norm",
    "clip_fraction",
    "skipped_share",
)


def _svg(title: str, x_label: str, draw: Callable[[Axes], None], width: float = 5.2) -> bytes:
    # The browser draws the text, so glyphs that matplotlib's font lacks do not matter.
    with matplotlib.rc_context(_STYLE), warnings.catch_warnings(action="ignore"):  # type: ignore[arg-type]
        figure = Figure((width, 3.3), layout="constrained")
        axes = figure.add_subplot(title=title, xlabel=x_label)
        axes.yaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,.8g}"))
        if x_label == _FRAMES:
            axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        draw(axes)
        figure.savefig(data := io.BytesIO(), format="svg", metadata={"Date": None})
    return data.getvalue()


def lines(title: str, curves: Mapping[str, Curve], x_label: str = _FRAMES) -> bytes:
    """A run keeps its colour in every plot, even where others have no curve."""

    def draw(axes: Axes) -> None:
        drawn = {}
        for index, (name, (x, y, band)) in enumerate(curves.items()):
            if len(x):
                style = {"color": f"C{index}", "linestyle": ("-", "--", ":")[index // 10 % 3]}
                (drawn[name[-40:]],) = axes.plot(x, y, marker="." if len(x) < 40 else "", **style)  # type: ignore[arg-type]
                if band is not None:
                    axes.fill_between(x, *band.T, color=style["color"], alpha=0.2, linewidth=0)
        axes.grid(alpha=0.3)
        axes.set_xlim(left=0)
        if len(curves) > 1 or any(" seeds" in name for name in curves):
            axes.legend(drawn.values(), drawn.keys(), fontsize="x-small")

    return _svg(title, x_label, draw)


def curves(groups: Mapping[str, Mapping[str, History]]) -> dict[str, bytes]:
    """By title. One that no run has values for is left out, as is a loss that is never used."""
    histories = [history for runs in groups.values() for history in runs.values()]
    # Any metric that this does not know is a start rule's own, or an auxiliary loss.
    own = {name: name.replace("_", " ").capitalize() for name in metric_names(histories)}
    titles = _TITLES | {
        k: v for k, v in own.items() if k not in _TITLES and not k.startswith(_NOT_DRAWN)
    }
    plots = {}

    def add(
        title: str, metric: str, x: str = "frames", unit: int = 1, label: str = _FRAMES
    ) -> None:
        drawn = {}
        for name, runs in groups.items():
            curve = mean_curve([curve_of(history, metric, x) for history in runs.values()])
            drawn[name] = curve._replace(x=curve.x / unit)
        if any(line.y.any() or (len(line.y) and "loss" not in title) for line in drawn.values()):
            plots[title] = lines(title, drawn, label)

    add("Starting point over time", "starting_point", "seconds", 60, "minutes of training")
    for metric, title in titles.items():
        add(title, metric)
    return plots


def heat_map(success_map: SuccessMap) -> bytes:
    def draw(axes: Axes) -> None:
        edges = success_map.training_frames, success_map.demo_frames
        mesh = axes.pcolormesh(*edges, success_map.success.T, vmin=0, vmax=1, rasterized=True)
        axes.set(ylabel="frame of the demo", facecolor="#eeeeee")
        axes.figure.colorbar(mesh, label="share that succeed")

    return _svg("Success of the episodes that start at each place", _FRAMES, draw, width=10.4)
