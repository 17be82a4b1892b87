"""Signals, threads, forks, progress and the interpreter's end."""

import io
import os
import signal
import sys
import threading
import types
from pathlib import Path

import chunkrun
import numpy as np
import pytest
from numpy.testing import assert_array_equal
from numpy_stencils import heated

FOREVER = 10**11
COUNT = "u = max(u[0,1], u[1,0]) + 1"


def interrupt_once_begun(share):
    if share > 0:
        os.kill(os.getpid(), signal.SIGINT)


def test_ctrl_c_stops_a_job_and_leaves_no_file():
    u = np.zeros((200, 200))
    with pytest.raises(KeyboardInterrupt):
        chunkrun.run(COUNT, u, out="out.h5", steps=FOREVER, progress=interrupt_once_begun)
    for task in list(chunkrun._process.PROCESS.under_way):
        task.stop(always_finishes=True)
    assert os.listdir() == []
    assert (chunkrun.run(COUNT, u, steps=2)["u"] == 2).all()


def test_ctrl_c_leaves_a_grid_at_a_whole_step_and_the_manager_usable():
    manager = chunkrun.Manager()
    grid = manager.create((200, 200), "float64")
    with pytest.raises(KeyboardInterrupt):
        manager.run(COUNT, grid, steps=FOREVER, progress=interrupt_once_begun)
    reached = grid.step
    assert reached > 0
    manager.run(COUNT, grid, steps=5, first_step=reached)
    assert (grid[...] == reached + 5).all()


def test_ctrl_c_does_not_wait_for_a_compiler(script):
    preload = Path(chunkrun.__file__).parents[3] / "tests/libendless_build.so"
    program = """
        import os, signal
        def interrupt(_):
            if os.path.exists("compiler-is-held"):
                os.kill(os.getpid(), signal.SIGINT)
        try:
            chunkrun.run("heat", np.eye(4), progress=interrupt)
        except KeyboardInterrupt:
            print("back", flush=True)
            os._exit(0)
    """
    assert script(program, LD_PRELOAD=str(preload)) == "back\n"


def test_interrupts_at_any_moment_leave_nothing_to_wait_for(script):
    program = """
        import signal
        u, caught = np.eye(4, dtype="f4"), 0
        chunkrun.run("heat", u)
        signal.signal(signal.SIGALRM, signal.default_int_handler)
        # Python reports one that falls in a destructor, and carries on.
        __import__("sys").unraisablehook = lambda _: None
        for delay in np.linspace(1e-5, 2e-3, 200):
            try:
                signal.setitimer(signal.ITIMER_REAL, delay)
                while signal.getitimer(signal.ITIMER_REAL)[0] > 0:
                    chunkrun.run("heat", u)
                signal.setitimer(signal.ITIMER_REAL, 0)
            except KeyboardInterrupt:
                caught += 1
        print(caught > 0, chunkrun.run("heat", u)["u"].sum().round())
    """
    assert script(program) == "True 4.0\n"


def test_other_threads_run_while_it_works():
    class Stop(Exception):
        pass

    has_begun, has_run = threading.Event(), threading.Event()

    def progress(share):
        if share > 0:
            has_begun.set()
        if has_run.is_set():
            raise Stop

    other = threading.Thread(target=lambda: has_begun.wait() and has_run.set())
    other.start()
    with pytest.raises(Stop):
        chunkrun.run(COUNT, np.zeros((200, 200)), steps=FOREVER, progress=progress)
    other.join()


def test_the_interpreter_ends_with_grids_and_work_alive(script):
    program = f"""
        import atexit, threading, zarr
        manager = chunkrun.Manager()
        grids = [manager.attach(zarr.array(np.eye(300))), manager.from_array(np.eye(300))]
        grids.append(grids)
        store = chunkrun.create_store("a.zarr")
        store.add("u", (3, 3))
        has_begun = threading.Event()
        def work():
            progress = lambda share: share and has_begun.set()
            chunkrun.run({COUNT!r}, grids[0], steps={FOREVER}, progress=progress)
        def read(array):
            while True:
                array[...]
        for target, *args in [(read, grids[1]), (read, store["u"]), (work,)]:
            threading.Thread(target=target, args=args, daemon=True).start()
        has_begun.wait()
        atexit.register(lambda: print(chunkrun.run({COUNT!r}, grids[1])["u"].max()))
    """
    assert script(program) == "2.0\n"


def test_a_fork_before_the_first_call_works_and_one_after_says_why_not(script):
    program = """
        import os, sys, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        def in_child(*calls):
            if child := os.fork():
                assert os.waitpid(child, 0)[1] == 0
                return
            for call in calls:
                try:
                    print(call())
                except chunkrun.ForkError as error:
                    print("spawn" in str(error))
            sys.exit()
        total = lambda: chunkrun.run("heat", np.ones((2, 2), "f4"))["u"].sum()
        in_child(total)
        total()
        grid = chunkrun.Manager().from_array(np.eye(3))
        store = chunkrun.create_store("a.zarr")
        store.add("u", (2, 2))[...] = 5
        in_child(total, chunkrun.Manager, lambda: grid[0], store.commit)
        store.commit()
        print(grid[...].sum(), chunkrun.stats("a.zarr").mean)
    """
    assert script(program).split() == ["4.0", *["True"] * 4, "3.0", "5.0"]


def test_with_no_driver_the_error_says_what_to_install(script):
    os.mkdir("vendors")
    program = """
        chunkrun.stats(np.eye(3))
        try:
            chunkrun.run("heat", np.eye(3))
        except chunkrun.UsageError as error:
            print(error)
    """
    assert "chunkrun[cpu]" in script(program, OCL_ICD_VENDORS="vendors")


def run_until(is_shown, **options):
    """Runs for as long as it takes the bar to appear."""
    show = chunkrun._progress.ProgressBar.__call__

    def show_then_interrupt(bar, share):
        show(bar, share)
        if share > 0 and is_shown():
            raise KeyboardInterrupt

    with pytest.MonkeyPatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(chunkrun._progress, "QUIET_SECONDS", 0)
        patch.setattr(chunkrun._progress.ProgressBar, "__call__", show_then_interrupt)
        chunkrun.run(COUNT, np.zeros((200, 200)), steps=FOREVER, **options)


def test_progress_shows_in_a_terminal_and_is_wiped(monkeypatch):
    terminal = io.StringIO()
    terminal.isatty = lambda: True
    monkeypatch.setattr(sys, "stderr", terminal)
    run_until(lambda: "0%" in terminal.getvalue())
    *lines, wiped, rest = terminal.getvalue().split("\r")
    assert lines[-1].startswith("chunkrun [")
    assert (wiped, rest) == (" " * len(lines[-1].rstrip()), "")


def test_progress_shows_in_a_notebook(monkeypatch):
    shown = []
    cell = types.SimpleNamespace(update=lambda data, raw: shown.append(data))
    ipython = types.SimpleNamespace(
        get_ipython=lambda: types.SimpleNamespace(kernel=None),
        display=types.SimpleNamespace(display=lambda data, **_: shown.append(data) or cell),
    )
    monkeypatch.setitem(sys.modules, "IPython", ipython)
    run_until(lambda: len(shown) > 1)
    assert "<progress" in shown[-2]["text/html"]
    assert shown[-1] == {"text/plain": ""}


def test_a_progress_function_ends_at_one(noise):
    u, shares = noise(20, 20), []
    assert_array_equal(chunkrun.run("heat", u, steps=3, progress=shares.append)["u"], heated(u, 3))
    assert shares == sorted(shares) and shares[-1] == 1
