"""Attention inside your own program: ask on every frame, or be called on a change.

python examples/frame_loop.py pupil://localhost
"""

import contextlib
import sys
import time

import streamgaze


def announce(change):
    print(f"\n{change.elapsed:.2f} s: {change.previous} -> {change.state}")


def main(source):
    with streamgaze.Monitor(source, on_change=announce) as monitor:
        while True:
            latest = monitor.latest()  # neither this nor state() ever waits
            print(f"{monitor.state():8} valid {latest.quality:4.0%}", end="\r", flush=True)
            time.sleep(1 / 60)  # draw your frame here


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main(sys.argv[1] if len(sys.argv) > 1 else "lsl://")
