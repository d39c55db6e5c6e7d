"""Notice when a search gets nowhere, and widen its cells or say so."""

from montezuma_backward.errors import warn
from montezuma_backward.search.archive import Archive
from montezuma_backward.search.rollouts import STEP_FRAMES
from montezuma_backward.search.store import Record
from montezuma_backward.search.survey import Survey

# In frames, and as a share of all frames so far. A survey has cures to try, so it waits less.
_PATIENCE, _PATIENCE_WITH_SURVEY = (200_000, 0.25), (80_000, 0.125)
_GROWTH = 0.05  # smaller gains can go on long after the way ahead is lost


def notice(archive: Archive, record: Record, survey: Survey | None) -> None:
    """Call after each round."""
    since, cells, score = record.last_progress
    frames, share = _PATIENCE_WITH_SURVEY if survey else _PATIENCE
    starved = record.frames - since > max(frames, share * record.frames)
    gained = archive.best.score > score + _GROWTH * abs(score)
    grew = gained or not cells <= archive.cell_count <= (1 + _GROWTH) * cells
    if grew or starved:
        record.last_progress = [record.frames, archive.cell_count, archive.best.score]
    if survey and gained:
        survey.narrow()
    if starved and not grew and (not survey or survey.widen()):
        cures = ["a longer search.rollout_frames="]
        cures += [] if survey else ["search.keep_lives=false", "finer cells"]
        warn(
            f"The search has gained little score and few new cells in "
            f"{record.frames - since:,} frames. Its best play has {archive.best.score:,.10g} "
            f"points after {STEP_FRAMES * archive.best.useful_steps:,} frames. Try "
            f"{', '.join(cures)}, or `record` the way on from there."
        )
