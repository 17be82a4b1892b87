"""What lasts as long as the process: its devices, and the calls that are under way."""

from __future__ import annotations

import _thread
import atexit
import os
import sys
import threading
import warnings
from collections.abc import Callable
from typing import Any, Generic, TypeVar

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
        PROCESS.end_daemon_thread()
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
        self.under_way: set[Task[Any]] = set()
        self.is_ending = False

    def devices(self) -> _native.Devices:
        with self._lock:
            if self._devices is None:
                _native.find_room_for_driver_cache()
                self._devices = Handle(_native.Devices(), "the OpenCL driver")
        return self._devices.get()

    def _stop_all(self) -> None:
        # The library's threads must not be in a driver or a callback while the process ends.
        self.is_ending = True
        for task in list(self.under_way):
            task.stop(always_finishes=True)

    def end_daemon_thread(self) -> None:
        """Once the process is ending, only its main thread may go on into the library."""
        if self.is_ending and threading.current_thread() is not threading.main_thread():
            raise SystemExit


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
    """Work in the library on a thread of its own, so that the caller's can take signals.

    It has a bare thread and lock, since an interrupt can leave those of `threading` half changed.
    """

    def __init__(self, work: Callable[[_native.Call], Value]) -> None:
        self.call = _native.Call()
        self._work: Callable[[_native.Call], Value] | None = work
        self._is_running = _thread.allocate_lock()
        self._is_running.acquire()
        self._values: list[Value] = []
        self._errors: list[BaseException] = []
        self.has_begun = self.is_done = False

    def start(self) -> None:
        # An interpreter that is ending starts no thread.
        if threading.main_thread().is_alive():
            _thread.start_new_thread(self._do, (False,))
        else:
            self._do(threading.current_thread() is threading.main_thread())

    def _do(self, is_on_main_thread: bool) -> None:
        PROCESS.under_way.add(self)
        self.has_begun = True
        try:
            if PROCESS.is_ending and not is_on_main_thread:
                raise SystemExit
            if self._work:
                self._values.append(self._work(self.call))
        except BaseException as error:
            self._errors.append(error)
        finally:
            self._work = None
            self.is_done = True
            PROCESS.under_way.discard(self)
            self._is_running.release()

    def wait(self, seconds: float) -> bool:
        if not self.is_done:
            self._is_running.acquire(timeout=seconds)
        return self.is_done

    def stop(self, always_finishes: bool) -> None:
        self.call.stop()
        while not self.wait(STOP_SECONDS) and always_finishes and self.has_begun:
            continue

    def result(self) -> Value:
        PROCESS.end_daemon_thread()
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
    task = Task(work)
    bar = ProgressBar()
    show = bar if progress is True else progress
    try:
        task.start()
        while not task.wait(POLL_SECONDS):
            pass_on_warnings(task.call, *others)
            if show:
                show(task.call.share_done())
    except BaseException:
        task.stop(always_finishes)
        raise
    finally:
        bar.close()
    pass_on_warnings(task.call, *others)
    value = task.result()
    if callable(progress):
        progress(1.0)
    return value
