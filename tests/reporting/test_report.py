import json
import shutil

import numpy as np
import pytest
from playwright.sync_api import sync_playwright
from support import run

from montezuma_backward.errors import UserError
from montezuma_backward.report import report
from montezuma_backward.reporting.history import History
from montezuma_backward.reporting.success_map import HardPlace, hard_places, success_map

NAME = '_<img src=x onerror="document.title=1"> $\\x$ {{ 7 * 7 }} & é 猫'


@pytest.mark.slow
def test_the_page_works_in_a_browser_and_text_stays_text(short_run, tmp_path):
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs Chromium")
    for name in (NAME, "running"):
        shutil.copytree(short_run, tmp_path / "runs" / name)
    with (tmp_path / "runs" / "running" / "metrics.jsonl").open("a") as file:
        file.write('{"update": 9, "fra')
    run("report", "runs", "--episodes", "2", cwd=tmp_path)
    shutil.rmtree(tmp_path / "runs")
    with sync_playwright() as playwright:
        page, requests = playwright.chromium.launch(executable_path=chromium).new_page(), []
        page.on("request", lambda request: requests.append(request.url.partition(":")[0]))
        page.goto((tmp_path / "report.html").as_uri())
        assert page.locator("#summary a").all_text_contents() == [NAME, "running"]
        assert page.locator("#summary td").all_text_contents()[3] == "2,048"
        assert page.evaluate("[...document.images].every(image => image.naturalWidth > 100)")
        for text in ("Starting point over time", "Value loss", "Frames per second"):
            assert page.get_by_alt_text(text).count() == 1
        assert page.get_by_alt_text("Success along the demo").count() == 2
        assert page.get_by_alt_text("The demo's screen").count() >= 2
        assert page.locator("video").first.evaluate("v => v.play().then(() => v.videoWidth)") == 656
        page.locator("summary").first.click()
        assert "total_frames: 2000" in page.locator("pre").first.inner_text()
        page.set_viewport_size({"width": 375, "height": 700})
        assert page.evaluate("document.documentElement.scrollWidth") <= 375
    assert [scheme for scheme in requests if scheme != "data"] == ["file"]


def test_a_run_with_no_update_yet_has_a_page(copy, tmp_path):
    (copy / "metrics.jsonl").write_text("")
    report([copy], tmp_path / "a.html", 0)
    assert "no update yet" in (tmp_path / "a.html").read_text()


def test_mistakes_are_refused(copy, tmp_path):
    with pytest.raises(UserError, match="no run in"):
        report([tmp_path / "absent"], tmp_path / "a.html", 0)
    with pytest.raises(UserError, match=r"ends in \.html"):
        report([copy], copy / "metrics.jsonl", 0)
    (copy / "metrics.jsonl").write_text("{}\n")
    with pytest.raises(UserError, match="Line 1 of"):
        report([copy], tmp_path / "a.html", 0)


def test_a_long_history_is_thinned_but_keeps_its_evaluations_and_its_end(tmp_path):
    rows = [{"frames": n, "seconds": n, "starting_point": 0} for n in range(10_000)]
    rows[7777]["evaluation"] = [1, 2]
    (tmp_path / "m").write_text("".join(json.dumps(row) + "\n" for row in rows))
    history = History.read(tmp_path / "m")
    assert history.rows == [*rows[::8], rows[-1]]
    assert history.evaluations == [{"frames": 7777, "evaluation": [1, 2]}]


def test_success_is_counted_where_episodes_start_and_failure_where_they_end():
    def row(frames, starts, successes, **failures):
        table = {"width": 10, "starts": starts, "successes": successes, "failures": failures}
        return {"frames": frames, "places": [table]}

    rows = [
        row(50, [0, 4], [0, 1], life_lost=[0, 3]),
        row(100, [8, 2], [4, 2], life_lost=[1, 1], fell_behind=[2, 0]),
    ]
    np.testing.assert_array_equal(success_map(rows, 0).success, [[np.nan, 0.25], [0.5, 1]])
    assert hard_places(rows, 0) == [
        HardPlace(0, 10, 0.75, {"life_lost": 1, "fell_behind": 2}),
        HardPlace(10, 20, 0.25, {"life_lost": 1}),
    ]
