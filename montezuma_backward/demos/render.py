"""Replay a demo into a video, and into a contact sheet of screens above its score."""

from contextlib import ExitStack, closing
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from montezuma_backward.demos.demo import Demo
from montezuma_backward.demos.hazards import lost_life_frames
from montezuma_backward.demos.players import player_for
from montezuma_backward.errors import UserError
from montezuma_backward.runtime.files import atomic_write
from montezuma_backward.runtime.video import captioned, video_writer


def render_demo(
    demo: Demo,
    video_path: Path | None,
    sheet_path: Path | None,
    speed: int = 1,
    env: str | None = None,
) -> None:
    shot_frames = set(np.linspace(0, demo.frames, _SHOTS + 1)[1:].round().astype(int).tolist())
    shots, lives = {}, []
    with ExitStack() as resources:
        player = resources.enter_context(closing(player_for(demo, env)))
        stride, fps = player.video_rate(speed)
        video = video_path and resources.enter_context(video_writer(video_path, fps))
        for frame in player.frames:
            lives.append(player.lives())
            in_video = video and (frame % stride == 0 or frame == demo.frames)
            if not (in_video or frame in shot_frames):
                continue
            if (screen := player.picture()) is None:
                raise UserError(f"{demo.game} gives no pictures here, so it cannot be rendered.")
            if frame in shot_frames:
                shots[frame] = screen
            if video and in_video:
                video.add(captioned(screen, f"frame {frame:,}    score {demo.scores[frame]:,.10g}"))
    if sheet_path:
        with atomic_write(sheet_path) as file:
            _contact_sheet(demo.game, shots, demo.scores, np.array(lives)).save(file, "png")


_COLUMNS, _ROWS = 6, 4
_SHOTS = _COLUMNS * _ROWS
_SHOT_WIDTH, _SHOT_HEIGHT, _GAP, _LABEL_HEIGHT = 200, 165, 8, 22
_TITLE_HEIGHT, _CHART_HEIGHT, _AXIS_WIDTH = 36, 220, 70
_INK, _FAINT, _LINE, _LOSS = "#222222", "#dddddd", "#1f5fbf", "#d62728"


def _contact_sheet(
    game: str, shots: dict[int, np.ndarray], scores: np.ndarray, lives: np.ndarray
) -> Image.Image:
    """`shots` are screens by frame. `scores` begins at frame 0, and `lives` at frame 1."""
    width = _GAP + _COLUMNS * (_SHOT_WIDTH + _GAP)
    chart_top = _TITLE_HEIGHT + _ROWS * (_SHOT_HEIGHT + _LABEL_HEIGHT) + 2 * _GAP
    sheet = Image.new("RGB", (width, chart_top + _CHART_HEIGHT + 2 * _LABEL_HEIGHT), "white")
    pen = ImageDraw.Draw(sheet)
    pen.font = ImageFont.load_default(13)
    title = f"{game}: {scores[-1]:,.10g} points in {len(scores) - 1:,} frames"
    pen.text((_GAP, _GAP), title, _INK, ImageFont.load_default(18))
    for number, (frame, screen) in enumerate(shots.items()):
        row, column = divmod(number, _COLUMNS)
        left = _GAP + column * (_SHOT_WIDTH + _GAP)
        top = _TITLE_HEIGHT + row * (_SHOT_HEIGHT + _LABEL_HEIGHT)
        sheet.paste(Image.fromarray(screen).resize((_SHOT_WIDTH, _SHOT_HEIGHT)), (left, top))
        pen.text((left, top + _SHOT_HEIGHT + 2), f"frame {frame:,}: {scores[frame]:,.10g}", _INK)
    box = (_AXIS_WIDTH, chart_top, width - _AXIS_WIDTH // 2, chart_top + _CHART_HEIGHT)
    _draw_scores(pen, box, scores, lost_life_frames(lives))
    return sheet


def _draw_scores(
    pen: ImageDraw.ImageDraw, box: tuple[int, ...], scores: np.ndarray, losses: np.ndarray
) -> None:
    left, top, right, bottom = box
    frames, lowest = len(scores) - 1, scores.min()
    highest = max(scores.max(), lowest + 1)

    def x(frame: float) -> float:
        return left + (right - left) * frame / frames

    def y(score: float) -> float:
        return bottom - (bottom - top) * (score - lowest) / (highest - lowest)

    for score in set(np.linspace(lowest, highest, 5).round()):
        pen.line([(left, y(score)), (right, y(score))], _FAINT)
        pen.text((left - _GAP, y(score)), f"{score:,.0f}", _INK, anchor="rm")
    for frame in set(np.linspace(0, frames, _COLUMNS + 1).round()):
        pen.text((x(frame), bottom + 4), f"{frame:,.0f}", _INK, anchor="ma")
    for frame in losses:
        pen.line([(x(frame), top), (x(frame), bottom)], _LOSS)
    changes = np.flatnonzero(np.diff(scores))
    corners = sorted({0, frames, *changes, *(changes + 1)})
    pen.line([(x(frame), y(scores[frame])) for frame in corners], _LINE, 2)
    legend = "score by frame" + ("; a red line is a lost life" if losses.size else "")
    pen.text(((left + right) / 2, bottom + _LABEL_HEIGHT + 2), legend, _INK, anchor="ma")
