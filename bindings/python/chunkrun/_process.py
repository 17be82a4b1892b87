"""What lasts as long as the process: its devices, and the calls that are under way."""

from __future__ import annotations

import atexit
import os
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Generic, TypeVar

from chunkrun import _native
from chunkrun._errors import ChunkrunWarning, ForkError, UsageError, reworded
from chunkrun._progress import ProgressBar

Value = TypeVar("Value")

POLL_SECONDS = 0.1
# A compiler cannot be interrupted. Work that takes longer than this to stop is left to end alone.
STOP_SECONDS = 0.5


class Handle(Generic[Value]):
    """An object of the library's, which only the process that made it can use."""

    def __init__(self, value: Value, noun: str) -> None:
        self._value: Value | None = value
        self._noun = noun
        self._process = os.getpid()

    def get(self) -> Value:
        if self._process != os.getpid():
            raise ForkError(
                f"this process was forked after chunkrun had opened {self._noun}, and a fork "
                "does not keep its threads. Start processes with "
                "multiprocessing.get_context('spawn'), or fork before the first call."
            )
        if self._value is None:
            raise UsageError(f"{self._noun} is closed.")
        return self._value

    def close(self) -> None:
        self._value = None

    def __reduce__(self) -> str:
        raise TypeError(f"{self._noun} cannot be pickled or copied. Pass its cells or its file.")


class Process:
    def __init__(self) -> None:
        self._devices: Handle[_native.Devices] | None = None
        self._reset()
        os.register_at_fork(after_in_child=self._reset)
        atexit.register(self._stop_all)

    def _reset(self) -> None:
        self._lock = threading.Lock()
        self.under_way: dict[_native.Call, threading.Event] = {}

    def devices(self) -> _native.Devices:
        with self._lock:
            if self._devices is None:
                _native.find_room_for_driver_cache()
                self._devices = Handle(_native.Devices(), "the OpenCL driver")
        return self._devices.get()

    def _stop_all(self) -> None:
        # The library's threads must not be in a driver or a callback while the process ends.
        for call, is_done in list(self.under_way.items()):
            call.stop()
            is_done.wait()


PROCESS = Process()


def warn(message: str) -> None:
    """Warns at the line of the caller's that entered this package."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "chunkrun":
        frame, level = frame.f_back, level + 1
    warnings.warn(reworded(message), ChunkrunWarning, stacklevel=level)


def pass_on_warnings(*calls: _native.Call) -> None:
    for call in calls:
        for message in call.take_warnings():
            warn(message)


class Task(Generic[Value]):
    """Work in the library on a thread of its own, so that the caller's can take signals."""

    def __init__(self, work: Callable[[], Value], call: _native.Call) -> None:
        self.is_done = PROCESS.under_way[call] = threading.Event()
        self._values: list[Value] = []
        self._errors: list[BaseException] = []
        thread = threading.Thread(target=self._do, args=(work, call), name="chunkrun", daemon=True)
        # An interpreter that is ending starts no thread.
        if not threading.main_thread().is_alive():
            thread.run()
            return
        try:
            thread.start()
        except RuntimeError:
            del PROCESS.under_way[call]
            raise

    def _do(self, work: Callable[[], Value], call: _native.Call) -> None:
        try:
            self._values.append(work())
        except BaseException as error:
            self._errors.append(error)
        finally:
            del PROCESS.under_way[call]
            self.is_done.set()

    def result(self) -> Value:
        # Popped, so that no cycle keeps the call's grids or files alive.
        if self._errors:
            raise self._errors.pop()
        return self._values.pop()


def wait_for(
    work: Callable[[_native.Call], Value],
    *others: _native.Call,
    progress: Callable[[float], object] | bool = False,
    always_finishes: bool = False,
) -> Value:
    """Does the work, passing on its warnings and those of `others`. Any exception here stops it."""
    call = _native.Call()
    bar = ProgressBar()
    show = bar if progress is True else progress
    task = None
    try:
        task = Task(lambda: work(call), call)
        while not task.is_done.wait(POLL_SECONDS):
            pass_on_warnings(call, *others)
            if show:
                show(call.share_done())
    except BaseException:
        call.stop()
        if task:
            task.is_done.wait(None if always_finishes else STOP_SECONDS)
        raise
    finally:
        bar.close()
    pass_on_warnings(call, *others)
    value = task.result()
    if callable(progress):
        progress(1.0)
    return value
