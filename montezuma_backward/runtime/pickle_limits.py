"""Judge what a pickle would cost to load, from its opcodes, without loading it."""

import pickletools
from collections.abc import Container
from dataclasses import dataclass

MAX_EXPANDED_BYTES = 2**30
_MAX_DEPTH = 32  # hashing a deeply nested tuple overflows the C stack
# Generous, and never small, so that the limit also bounds the time that this takes.
_OPCODE_BYTES, _OBJECT_BYTES, _SET_BYTES = 80, 160, 400

_NUMBERS = {"BININT", "BININT1", "BININT2", "BINFLOAT"}
_STORES = {"PUT", "BINPUT", "LONG_BINPUT", "MEMOIZE"}
_FETCHES = {"GET", "BINGET", "LONG_BINGET", "DUP"}
_CHANGES = {"APPEND", "APPENDS", "SETITEM", "SETITEMS", "ADDITEMS", "BUILD"}
_SEALS = {"GLOBAL", "STACK_GLOBAL", "REDUCE", "BUILD", "BINPERSID"}


@dataclass(slots=True)
class _Value:
    """What is known of a value on the unpickler's stack, as if nothing in it were shared."""

    structure: int = _OPCODE_BYTES
    data: int = 0
    depth: int = 0
    shared: bool = False


def check_pickle(data: bytes, allowed_globals: Container[str] | None = None) -> None:
    """Raises `ValueError` if `data` is malformed, or would take too much memory or time.

    A value that is used again counts again: whoever reads, hashes or copies it pays each time.
    """
    try:
        _walk(data, allowed_globals)
    except (IndexError, KeyError) as error:
        raise ValueError("it uses a value that it never made") from error


def _walk(data: bytes, allowed_globals: Container[str] | None) -> None:
    number = _Value(shared=True)
    stack: list[_Value] = []
    memo: dict[int, _Value] = {}
    marks, total = [], 0
    for opcode, argument, _ in pickletools.genops(data):
        name = opcode.name
        total += _OPCODE_BYTES
        if name in _NUMBERS:
            stack.append(number)
        elif name in _STORES:
            index = len(memo) if argument is None else argument
            if index > len(data):  # the unpickler allocates a table of that length
                raise ValueError("it claims more data than it has")
            memo[index] = stack[-1]
        elif name in _FETCHES:
            stack.append(value := stack[-1] if argument is None else memo[argument])
            value.shared = True
            total += value.structure + value.data - _OPCODE_BYTES
        elif name == "MARK":
            marks.append(len(stack))
        elif name == "FRAME" and (argument or 0) > len(data):
            raise ValueError("it claims more data than it has")
        elif name == "GLOBAL" and allowed_globals is not None and argument not in allowed_globals:
            raise ValueError(f"it would run {argument}")
        else:
            total += _apply(opcode, argument, stack, marks)
        if total > MAX_EXPANDED_BYTES:
            raise ValueError(f"it would expand past the limit of {MAX_EXPANDED_BYTES >> 20} MiB")


def _apply(
    opcode: pickletools.OpcodeInfo, argument: object, stack: list[_Value], marks: list[int]
) -> int:
    """Take an opcode's operands off the stack and put its result on. Returns the bytes it adds."""
    before, name = opcode.stack_before, opcode.name
    first = len(stack) - len(before)
    if pickletools.markobject in before:
        first = marks.pop() - before.index(pickletools.markobject)
    if first < (marks[-1] if marks else 0):
        raise IndexError
    operands = stack[first:]
    del stack[first:]
    if not opcode.stack_after:
        return 0
    if name in _CHANGES:
        result, added = operands.pop(0), 0
        if result.shared:  # the uses so far were counted at its old size
            raise ValueError("it changes a value that is already in use")
    else:
        length = argument.bit_length() // 8 if isinstance(argument, int) else 0
        length = len(argument) if isinstance(argument, str | bytes | bytearray) else length
        structure = _SET_BYTES if name in ("EMPTY_SET", "FROZENSET") else _OBJECT_BYTES
        result = _Value(structure, 2 * length)  # it may be decoded or copied once
        added = result.structure + result.data - _OPCODE_BYTES
    for operand in operands:
        result.structure += operand.structure
        result.data += operand.data
        result.depth = max(result.depth, operand.depth + 1)
    if result.depth > _MAX_DEPTH:
        raise ValueError("it is nested too deeply")
    if name in _SEALS:  # a function, number or array: its arguments' structure is gone
        result.structure = _OPCODE_BYTES
    stack.append(result)
    return added
