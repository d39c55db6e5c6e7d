"""The files of one search, and the care that it replaces none but its own."""

from collections.abc import Collection
from pathlib import Path

from montezuma_backward.demos.demo import Demo
from montezuma_backward.errors import UserError


class Outputs:
    def __init__(self, out: Path, count: int) -> None:
        self.demos = [out, *(out.with_stem(f"{out.stem}-{n}") for n in range(2, count + 1))]
        self.search = out.with_name(f"{out.name}.search")

    def refuse_if_foreign(self, own_digests: Collection[str]) -> None:
        for path in self.demos:
            if path.exists() and not (own_digests and Demo.load(path).digest in own_digests):
                raise UserError(
                    f"{path} exists, and this search did not write it. Give a new file as out=. "
                    "from_demo= can name the old one, to go on from it."
                )
