import re
import sys

import pytest
from support import ROOT, finish

EXAMPLES = [
    pytest.param(code, id=page.stem)
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for code in re.findall(r"```python\n(.*?)```", page.read_text(), re.DOTALL)
]


@pytest.mark.parametrize("code", EXAMPLES)
def test_a_python_example_runs_in_a_fresh_process(code, tmp_path):
    for folder in ("demos", "agents"):
        (tmp_path / folder).symlink_to(ROOT / folder)
    assert "Traceback" not in finish([sys.executable, "-c", code], cwd=tmp_path).stderr
