"""Regions, markers and counters for Rankline. Without `rankline record` the calls do nothing.

SPDX-License-Identifier: MIT OR Apache-2.0
"""

from __future__ import annotations

import contextlib
import ctypes
from collections.abc import Callable, Iterator

__all__ = ["begin", "counter", "end", "marker", "region"]


def _find(symbol: str, *extra: type[ctypes.c_double]) -> Callable[..., None]:
    # PyDLL keeps the interpreter's lock: giving it up would let another thread run at every region's edge.
    function = getattr(ctypes.PyDLL(None), symbol, None)
    if function is None:
        return lambda *_: None
    function.argtypes = [ctypes.c_char_p, ctypes.c_size_t, *extra]
    function.restype = None

    def call(text: str, *values: float) -> None:
        encoded = text.encode(errors="replace")
        function(encoded, len(encoded), *values)

    return call


_begin = _find("rankline_v1_begin")
_end = _find("rankline_v1_end")
_marker = _find("rankline_v1_marker")
_counter = _find("rankline_v1_counter", ctypes.c_double)


def begin(name: str) -> None:
    """Begin a region on this thread."""
    _begin(str(name))


def end(name: str) -> None:
    """End this thread's innermost region with that name."""
    _end(str(name))


@contextlib.contextmanager
def region(name: str) -> Iterator[None]:
    """Record a `with` block, or each call of a decorated function, as a region."""
    begin(name)
    try:
        yield
    finally:
        end(name)


def marker(text: str) -> None:
    """Mark this moment on the timeline."""
    _marker(str(text))


def counter(name: str, value: float) -> None:
    """Record a counter's present value."""
    _counter(str(name), float(value))
