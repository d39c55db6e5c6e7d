#!/usr/bin/env bash
# Install the last commit into a clean environment, from a Git URL and then as a wheel, and use it from another folder.
set -euo pipefail
checkout=$(cd "$(dirname "$0")/.." && pwd)
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"
"${PYTHON:-python3}" -m venv venv
python=$work/venv/bin/python

source=git+file://$checkout
"$python" -m pip install --quiet --no-compile --constraint "$checkout/constraints.txt" "$source"

export MONTEZUMA_BACKWARD_CACHE=$work/cache
"$python" -m montezuma_backward.train game=montezuma total_frames=1 vector.total_envs=4 run_dir=run

"$python" -m pip wheel --quiet --no-deps "$source"
"$python" -m pip install --quiet --no-compile --no-deps --force-reinstall ./*.whl
"$python" -m montezuma_backward.evaluate checkpoint=run episodes=1 max_episode_frames=400 out=scores
"$python" -m montezuma_backward.evaluate checkpoint=montezuma episodes=1 max_episode_frames=40 video=false
"$python" -m montezuma_backward.explore game=ms_pacman total_frames=1e4 processes=1 out=found.demo
"$python" -m montezuma_backward.report run --episodes 1
ls scores/results.json scores/episode.mp4 found.demo report.html
# No extra is installed, so a command that needs one must name it.
{ "$python" -m montezuma_backward.record 2>&1 || true; } | grep 'pip install pygame-ce'
