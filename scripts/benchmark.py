"""Time montezuma_backward beside its peers. See --help."""

import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path.insert(0, str(Path(__file__).parent.parent))  # benchmarks are not in the wheel
    from benchmarks.suite import main

    main()
