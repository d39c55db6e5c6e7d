"""Lay the runs out as one HTML file that needs no other."""

import base64
from collections.abc import Mapping
from typing import Any

import jinja2
import yaml

from montezuma_backward.evaluation.results import mean_text, success_text
from montezuma_backward.reporting import plots
from montezuma_backward.reporting.runs import Run, grouped
from montezuma_backward.runtime.display import clock


def _data_url(data: bytes, kind: str) -> str:
    return f"data:{kind};base64,{base64.b64encode(data).decode()}"


def _differences(runs: Mapping[str, Run]) -> dict[str, list[Any]]:
    flat = [run.checkpoint.config.flat() for run in runs.values()]
    values = {key: [config[key] for config in flat] for key in flat[0] if key != "run_dir"}
    return {key: row for key, row in values.items() if any(value != row[0] for value in row)}


def page(runs: Mapping[str, Run]) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("montezuma_backward.reporting", ""),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
    )
    templates.filters |= {
        "data_url": _data_url,
        "clock": clock,
        "mean_text": mean_text,
        "success_text": success_text,
        "number": "{:,.10g}".format,
        "yaml": lambda content: yaml.safe_dump(content, sort_keys=False, allow_unicode=True),
    }
    configs = {name: run.checkpoint.config.model_dump(mode="json") for name, run in runs.items()}
    return templates.get_template("page.html").render(
        runs=runs,
        configs=configs,
        differences=_differences(runs),
        plots=plots.curves(groups := grouped(runs)),
        seed_groups={label: list(own) for label, own in groups.items() if len(own) > 1},
    )
