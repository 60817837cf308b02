"""Spends processor time on known lines, also below native code, and writes from two places."""

import ctypes
import os
import time


class Grid:
    # Summing these allocates nothing. Allocating spends time in the loader, which is a hot spot of its own.
    cells = (1,) * 100000

    def glätten(self, seconds):
        end = time.thread_time() + seconds
        while time.thread_time() < end:
            sum(self.cells)  # hot


def values():
    yield Grid().glätten(0.3)  # generator


def compare(one, other):
    Grid().glätten(0.3)  # callback
    return 0


def save(file):
    os.write(file, b"x")  # write


def main():
    list(values())  # first
    callback = ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p, ctypes.c_void_p)(compare)
    ctypes.CDLL(None).qsort((ctypes.c_int * 2)(), 2, 4, callback)  # second
    file = os.open("out", os.O_CREAT | os.O_WRONLY)
    for _ in range(3):
        save(file)  # third
        save(file)  # fourth


main()
