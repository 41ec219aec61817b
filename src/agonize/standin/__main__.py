"""Runs one of the stand-in's programs until SIGTERM: `python -m agonize.standin sidecar`."""

import importlib
import os
import signal
import sys
import threading


def die(failure: threading.ExceptHookArgs) -> None:
    """A thread that dies takes the program with it, for the checks to see."""
    threading.__excepthook__(failure)
    os._exit(1)


if __name__ == "__main__":
    # PID 1 drops signals it is not prepared for, so this comes before the slow imports.
    signal.signal(signal.SIGTERM, lambda number, frame: os._exit(0))
    threading.excepthook = die
    importlib.import_module(f"agonize.standin.{sys.argv[1]}").start()
    threading.Event().wait()
