"""A job can always be finished, and touches no file that is not its own."""

import fcntl
import os
import re
import shutil
import signal
import subprocess
import time
from pathlib import Path

from harness import BINARY, TESTS, Scenario, full_only, h5py, main, np, references, save_h5

JOB = "run a.h5 -o out.h5 --stencil heat"
RESUMED = JOB + " --checkpoint work --resume"


def contents(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


class Resuming(Scenario):
    def setUp(self):
        super().setUp()
        save_h5("a.h5", np.random.default_rng(1).random((96, 128), "f4"))

    def check_is_unbroken(self, options):
        expected = self.result(f"a.h5 --stencil heat {options}")
        np.testing.assert_array_equal(references.read("out.h5", "u"), expected)

    def test_a_late_start_takes_only_the_steps_that_are_left(self):
        for steps in (1000, 1003, 2000):
            self.chunkrun(f"{RESUMED} --steps {steps}")
            self.check_is_unbroken(f"--steps {steps}")
        shutil.rmtree("work")
        for steps in (1000, 1100):
            self.chunkrun(f"{RESUMED} --steps {steps} --every 10 --force")
        self.check_is_unbroken("--steps 1100 --every 10")

    def test_a_folder_is_refused_if_the_users_files_have_the_names_that_it_needs(self):
        for name in ("lock", "outputs", "finished", "checkpoint.h5"):
            for make in (
                lambda path: path.write_text("/my/notes\n"),
                Path.mkdir,
                lambda path: save_h5(path, [[1]]),
            ):
                shutil.rmtree("work", ignore_errors=True)
                os.mkdir("work")
                make(Path("work", name))
                before = contents("work")
                for flags in ("", "--resume", "--force", "--force"):
                    self.chunkrun(f"{JOB} --checkpoint work {flags}", 2, f"work/{name}")
                self.assertEqual(contents("work"), before)

    def test_the_users_other_files_are_left_alone(self):
        os.mkdir("work")
        save_h5("work/part-0.h5", [[1]])
        for name in (
            "work/part-12.h5",
            "work/.outputs.mine.partial",
            ".out.h5.0123456789abcdef.partial",
        ):
            Path(name).write_text("mine")
        Path("work/lock").touch()
        before = contents(".")
        for steps, flag in ((40, "--resume"), (80, "--resume"), (60, "--force")):
            self.chunkrun(
                f"{JOB} --checkpoint work --checkpoint-every 10 --every 10 --steps {steps} {flag}"
            )
            self.check_is_unbroken(f"--every 10 --steps {steps}")
            self.assertLessEqual(before.items(), contents(".").items())

    def test_starting_again_keeps_a_checkpoint_that_it_cannot_recognise(self):
        self.chunkrun(RESUMED)
        Path("work/checkpoint.h5").write_text("damaged, or someone else's")
        self.chunkrun(f"{JOB} --checkpoint work --force", warns="checkpoint.h5.damaged")
        self.assertIn("someone", Path("work/checkpoint.h5.damaged").read_text())

    def test_a_job_knows_its_own_output_by_its_contents(self):
        self.chunkrun(f"{RESUMED} --steps 10")
        shutil.copy("out.h5", "kept.h5")
        os.replace("kept.h5", "out.h5")
        self.chunkrun(f"{RESUMED} --steps 10", says="already finished")
        stamp = os.stat("out.h5").st_mtime_ns
        with h5py.File("out.h5", "a") as opened:
            opened["u"][0, 0] = 5
        os.utime("out.h5", ns=(stamp, stamp))
        theirs = Path("out.h5").read_bytes()
        for steps in (10, 20):
            self.chunkrun(f"{RESUMED} --steps {steps}", 2, "already exists")
        self.assertEqual(Path("out.h5").read_bytes(), theirs)
        self.chunkrun(f"{RESUMED} --steps 10 --force")
        self.check_is_unbroken("--steps 10")

    def test_and_its_own_trace(self):
        for steps in (1, 2):
            self.chunkrun(f"{RESUMED} --steps {steps} --trace t.json")
        Path("t.json").write_text("mine")
        self.chunkrun(f"{RESUMED} --steps 3 --trace t.json", 2, "already exists")

    def test_another_nodata_writes_the_output_again(self):
        self.chunkrun(RESUMED)
        self.assertEqual(self.report(f"{RESUMED} --nodata -1")["outputs"][0]["nodata"], -1)

    def test_a_job_that_did_not_converge_says_so_again(self):
        for _ in range(2):
            self.chunkrun(f"{RESUMED} --steps 10 --until 'max(u) < 0'", 3, warns="did not hold")

    def test_a_locked_checkpoint_is_not_called_damaged(self):
        self.chunkrun(RESUMED)
        with open("work/checkpoint.h5") as held:
            fcntl.flock(held, fcntl.LOCK_EX)
            refusal = self.chunkrun(f"{RESUMED} --steps 2", 2, "Another program has it open")
        self.assertNotRegex(refusal.stderr, "damaged|--force")
        self.chunkrun(f"{RESUMED} --steps 2")

    @full_only
    def test_there_may_be_more_parts_than_open_files(self):
        for steps in range(1, 41):
            self.chunkrun(f"{RESUMED} --every 1 --steps {steps} --quiet")
        self.assertEqual(len(list(Path("work").glob("part-*"))), 40)
        self.chunkrun(f"{RESUMED} --every 1 --steps 41", shell="ulimit -n 32")
        self.check_is_unbroken("--every 1 --steps 41")


def await_rest(shell):
    """Waits until the shell has run the traps of all its signals, and is back in `wait`."""
    status = Path(f"/proc/{shell.pid}/status")
    # A signal makes it runnable before kill() returns, and its traps never sleep.
    while not re.search(r"State:\s+[SZ]", status.read_text()):
        time.sleep(0.005)


class BatchScript(Scenario):
    def stopped(self, *signals):
        """Runs the manual's script, and gives its status and whether it requeued itself."""
        save_h5("dem.h5", np.random.default_rng(1).random((600, 600), "f4"), "elevation")
        script = re.search("```bash\n(.*?)```", (TESTS.parent / "docs/batch.md").read_text(), re.S)[
            1
        ]
        Path("scontrol").write_text("#!/bin/sh\ntouch requeued\n")
        Path("scontrol").chmod(0o755)
        env = os.environ | {
            "PATH": f".:{BINARY.parent}:{os.environ['PATH']}",
            "SLURM_JOB_ID": str(os.getpid()),
        }
        with subprocess.Popen(
            ["bash", "-c", script],
            env=env,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        ) as job:
            next(line for line in job.stderr if line.startswith("plan:"))
            # chunkrun is held until every signal has come, or a late one could hit scontrol.
            os.killpg(job.pid, signal.SIGSTOP)
            os.kill(job.pid, signal.SIGCONT)
            for send, number in signals:
                # Of two signals that come together in `wait`, bash traps only one.
                await_rest(job)
                send(job.pid, number)
            await_rest(job)
            os.killpg(job.pid, signal.SIGCONT)
            status = job.wait()
        # Slurm kills whatever is left once the script has ended.
        self.assertTrue(Path("smooth.saves/checkpoint.h5").exists())
        return status, Path("requeued").exists()

    def test_scancel_leaves_a_checkpoint_and_does_not_requeue(self):
        self.assertEqual(self.stopped((os.killpg, signal.SIGTERM)), (75, False))

    def test_so_does_a_signal_to_the_script_alone(self):
        self.assertEqual(self.stopped((os.kill, signal.SIGTERM)), (75, False))

    def test_the_time_limits_warning_requeues_even_if_the_limit_follows(self):
        self.assertEqual(
            self.stopped((os.kill, signal.SIGUSR1), (os.killpg, signal.SIGTERM)), (0, True)
        )


if __name__ == "__main__":
    main()
