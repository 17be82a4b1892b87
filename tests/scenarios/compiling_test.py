"""A slow compile says so, and does not hold up a signal."""

import os
import shlex
import signal
import subprocess
import time
from pathlib import Path

from harness import BINARY, Scenario, main, np, save_h5


def says_compiling(job):
    return "compiling" in job.stderr.readline()


def is_held_with_draft(_job):
    return Path("compiler-is-held").exists() and any(Path().glob(".out.zarr.*/u"))


class Compiling(Scenario):
    def interrupt(self, stage, options, cue):
        """Holds the compiler at that stage, sends TERM once `cue(job)` holds, and gives the
        status and the rest of stderr."""
        save_h5("a.h5", np.ones((256, 256), "f4"))
        os.mkdir("driver")
        name = f"compiling-{os.getpid()}"
        # w is only read, so its output has a draft before the kernel has run.
        words = shlex.split(
            f"run u=a.h5 w=a.h5 -o u=out.h5 -o w=out.zarr --expr 'u = u + w[0,1]' "
            f"--devices cpu --kernel general --share {name} --trace trace.json {options}"
        )
        environment = os.environ | {
            "POCL_CACHE_DIR": os.path.abspath("driver"),
            "LD_PRELOAD": str(BINARY.parent / f"tests/libendless_{stage}.so"),
        }
        with subprocess.Popen(
            [BINARY, *words], stderr=subprocess.PIPE, text=True, env=environment
        ) as job:
            try:
                while not cue(job):
                    self.assertIsNone(job.poll())
                    time.sleep(0.01)
                job.send_signal(signal.SIGTERM)
                job.wait(timeout=120)
                rest = job.stderr.read()
            finally:
                job.kill()
        self.assertEqual(list(Path().rglob(".*.partial")), [])
        self.assertEqual(list(Path().glob("out.*")), [])
        self.assertEqual(list(Path("/dev/shm").glob(f"*{name}")), [])
        return job.returncode, rest

    def test_a_signal_while_the_program_is_built(self):
        status, rest = self.interrupt("build", "", says_compiling)
        self.assertEqual(status, 128 + signal.SIGTERM)
        self.assertEqual(rest, "chunkrun: error: stopped by a signal. Nothing was written.\n")

    def test_a_signal_while_the_first_launch_compiles(self):
        status, rest = self.interrupt("launch", "--checkpoint saves", is_held_with_draft)
        self.assertEqual(status, 75)
        self.assertIn("while compiling", rest)


if __name__ == "__main__":
    main()
