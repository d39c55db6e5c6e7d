"""Turn whatever stops a command into one message and an exit code, on any number of ranks."""

import gc
import sys
import time
import traceback
from collections.abc import Callable
from typing import NoReturn

from montezuma_backward.errors import UserError, explain
from montezuma_backward.runtime.launcher import launcher_rank
from montezuma_backward.runtime.mpi import AgreedError, World

Command = Callable[[list[str], World], None]

_INTERRUPTED = 130
_FIRST_RANK_SECONDS = 3


def _run_alone(command: Command) -> str | int | None:
    """The exit code. argparse exits after `--help`, and after a mistake."""
    try:
        command(sys.argv[1:], World())
    except SystemExit as end:
        return end.code
    return 0


def run_command(command: Command, help_text: str = "") -> NoReturn:
    """A command without `help_text` parses its own arguments, and runs on the first rank alone."""
    gc.freeze()  # or the collector walks all of torch's objects again, for 0.7 s at exit alone
    world = World()
    joined = False
    try:
        world = World.join()
        joined = True
        if not help_text:
            sys.exit(world.on_first_rank(lambda: _run_alone(command)))
        if not {"-h", "--help"} & set(sys.argv):
            command(sys.argv[1:], world)
        elif world.rank == 0:
            print(help_text)
    except (UserError, OSError) as error:
        everywhere = isinstance(error, AgreedError) or not joined
        if not (everywhere and launcher_rank()):
            print(f"Error: {explain(error)}", file=sys.stderr, flush=True)
        elif not joined:  # or the launcher may kill the first rank before it has spoken
            time.sleep(_FIRST_RANK_SECONDS)
        if not everywhere:
            world.abort()
        sys.exit(1)
    except KeyboardInterrupt:
        world.abort()
        sys.exit(_INTERRUPTED)
    except Exception as error:
        traceback.print_exc()
        if not world.knows(error):
            world.abort()
        sys.exit(1)
    sys.exit(0)
