"""Compiling the features' kernels on other cores, for the first run after installing.

numba compiles one function at a time in a process. So the images and the families each get a
process, which leaves them in numba's cache. What it fails to do is compiled when it is needed.
"""

import contextlib
import os
import sys
from collections.abc import Iterator
from subprocess import DEVNULL, Popen

import numpy as np

from streamgaze.features import images
from streamgaze.features.inputs import Inputs
from streamgaze.features.registry import FAMILIES, families_of
from streamgaze.windows import Window
from streamgaze.windows.compiled import awaits_compiling, say_compiling

_IMAGES = "images"
_PROGRAM = f"""
import gc, sys
gc.disable()
sys.path[:] = sys.argv[2:]
from {__name__} import compile_now
compile_now(sys.argv[1].split())
"""


@contextlib.contextmanager
def compiling_ahead(inputs: Inputs) -> Iterator[bool]:
    """Compile what ``encode`` still lacks for these inputs while the block runs, and wait for it.

    Gives whether there is anything to wait for.
    """
    families = families_of(inputs.features)
    jobs = [" ".join(one.name for one in families if awaits_compiling(one.values.__module__))]
    jobs += [_IMAGES] if inputs.images and awaits_compiling(images.__name__) else []
    # In a frozen program, sys.executable is that program and no Python.
    if not any(jobs) or (os.cpu_count() or 1) < 2 or getattr(sys, "frozen", False):
        yield False
        return
    say_compiling()
    helpers = []
    try:
        with contextlib.suppress(OSError):
            for job in filter(None, jobs):
                command = [sys.executable, "-c", _PROGRAM, job, *map(str, sys.path)]
                helpers.append(Popen(command, stdin=DEVNULL, stdout=DEVNULL, stderr=DEVNULL))
        yield True
        for helper in helpers:
            helper.wait()
    finally:
        for helper in helpers:
            helper.kill()
            helper.wait()


def compile_now(parts: list[str]) -> None:
    """A helper's whole life: these families, or the images, of a made-up window."""
    samples, both = np.ones((images.IMAGE_SIZE, 6)), np.ones(images.IMAGE_SIZE, bool)
    window = Window(1, 1, 1, len(samples), samples, both, np.empty((0, 2)), 1, len(samples), False)
    for part in parts:
        (images.its_images if part == _IMAGES else FAMILIES[part].values)(window)
    os._exit(0)  # tearing the interpreter down takes longer than some of the kernels
