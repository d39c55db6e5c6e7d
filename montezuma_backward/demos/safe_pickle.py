"""Read a pickle of plain data and numeric arrays without running anything that it names."""

import io
import pickle
import re
from typing import Any

import numpy as np

from montezuma_backward.errors import UserError
from montezuma_backward.runtime.pickle_limits import check_pickle


class _DType:
    """Stands in for `numpy.dtype`, whose own unpickling would accept object types."""

    def __init__(self, code: str, *_flags: object) -> None:
        if not re.fullmatch(r"b1|[iu][1248]|f[248]", code):
            raise UserError(
                f"It holds an array of type {code!r:.50}, and only numbers are allowed."
            )
        self.dtype = np.dtype(code)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.dtype = self.dtype.newbyteorder(state[1])


def _from_buffer(data: bytes | bytearray | str, dtype: _DType, *_layout: object) -> np.ndarray:
    # Python 2 pickled bytes as text.
    return np.frombuffer(data.encode("latin1") if isinstance(data, str) else data, dtype.dtype)


class _Array:
    """Stands in for `numpy.ndarray`. It is flat, and only as large as the data in the file."""

    def __init__(self, *_placeholder: object) -> None:
        self.values = np.empty(0)

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        *_, dtype, _fortran_order, data = state
        self.values = _from_buffer(data, dtype)


_ALLOWED = {
    ("numpy", "dtype"): _DType,
    ("numpy", "ndarray"): _Array,
    ("numpy.core.multiarray", "_reconstruct"): _Array,
    ("numpy.core.multiarray", "scalar"): lambda dtype, data: _from_buffer(data, dtype).item(),
    ("numpy.core.numeric", "_frombuffer"): _from_buffer,
    # How protocols 0 to 2 spell bytes.
    ("_codecs", "encode"): lambda text, _encoding: text.encode("latin1"),
    ("__builtin__", "bytes"): lambda: b"",
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        allowed = _ALLOWED.get((module.replace("numpy._core", "numpy.core"), name))
        if allowed is None:
            raise UserError(
                f"It would run code ({module!r:.50}, {name!r:.50}), which no demo needs."
            )
        # A fresh function, so that a file cannot set attributes on the shared stand-in.
        return lambda *arguments: allowed(*arguments)  # type: ignore[operator]


def _plain(value: Any) -> Any:
    return value.values if isinstance(value, _Array) else value


def _load(data: bytes) -> Any:
    try:
        check_pickle(data)
        return _Unpickler(io.BytesIO(data), encoding="latin1").load()
    except UserError:
        raise
    except Exception as error:  # A damaged pickle can raise nearly anything.
        cause = " ".join(str(error)[:100].split())
        raise UserError(f"It is damaged, or not a demo ({cause}). Get a fresh copy.") from error


def _plain_throughout(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain_throughout(item) for key, item in value.items()}
    return list(map(_plain_throughout, value)) if isinstance(value, list) else _plain(value)


def load_list(data: bytes) -> list[Any]:
    """As `load_dict`, for a list of nested dicts."""
    if not isinstance(content := _load(data), list):
        raise UserError("It is not a demo, or a list of trajectories.")
    return list(_plain_throughout(content))


def load_dict(data: bytes) -> dict[Any, Any]:
    """The pickled dict, with NumPy scalars as numbers and arrays flattened."""
    if not re.match(rb"$|\x80|\((d|$)|}", data):
        raise UserError(
            "It is not a demo, or any kind of recording that can be imported. Those are files "
            "named .npz, .npy, .json, .csv, .tsv or .txt, and the folders of Minari datasets."
        )
    content = _load(data)
    if not isinstance(content, dict):
        raise UserError("It is not a demo: it holds no dict of actions and rewards.")
    return {
        key: [_plain(item) for item in value] if isinstance(value, list) else _plain(value)
        for key, value in content.items()
    }
