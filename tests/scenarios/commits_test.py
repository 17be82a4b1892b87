"""A commit that is killed at any system call, or whose Nth call fails, is made whole or not at all.

It tries each call that moves or removes a file, and a sample of the rest. With
CHUNKRUN_TEST_FULL set it tries them all, which takes a few minutes.
"""

import collections
import re
import shutil
import subprocess
from pathlib import Path

from harness import BINARY, IS_FULL_RUN, Scenario, main

EDITOR = BINARY.with_name("edit_store")
CALLS = "%file,%desc,fsync,flock,sync_file_range"
# To be killed before one of these is to be killed before the next call.
ONLY_LOOK = {"newfstatat", "statx", "read", "pread64", "getdents64", "close", "fcntl", "readlink"}
MOVES = re.compile("rename|unlink$|rmdir")


def files_under(path):
    path = Path(path)
    files = [file for file in path.rglob("*") if file.is_file()]
    return {str(file.relative_to(path)): file.read_bytes() for file in files}


class Commits(Scenario):
    def editor(self, action, store):
        return subprocess.run([EDITOR, action, store], capture_output=True, text=True, check=True)

    def restore(self):
        shutil.rmtree("work", ignore_errors=True)
        shutil.copytree("start", "work")

    def traced(self, store, *options):
        self.restore()
        command = ["strace", "-o", "trace", *options, EDITOR, "edit", store]
        return subprocess.run(command, capture_output=True, text=True, check=False)

    def calls_of_commit(self, store):
        """Each call from the first that names the store, as its name and its count under that."""
        self.assertEqual(self.traced(store, "-e", f"trace={CALLS}").returncode, 0)
        counts = collections.Counter()
        calls = []
        for line in Path("trace").read_text().splitlines()[1:-1]:
            name = re.match(r"\w+", line)[0]
            counts[name] += 1
            if name != "mmap" and (calls or store in line):
                calls.append((name, counts[name]))
        if IS_FULL_RUN:
            return calls
        last_sync = max(call for call in calls if call[0] == "fsync")
        sample = {last_sync, *calls[::23]}
        return [call for call in calls if call in sample or MOVES.match(call[0])]

    def sweep(self, name):
        self.need("strace")
        Path("start").mkdir()
        self.editor("make", f"start/{name}")
        store = f"work/{name}"
        old = self.editor("show", f"start/{name}").stdout
        calls = self.calls_of_commit(store)
        new = self.editor("show", store).stdout
        files = {old: files_under("start"), new: files_under("work")}
        self.assertEqual(len(files), 2)

        outcomes = collections.Counter()
        for call, nth in calls:
            for fault in ["error=EIO"] + ["signal=KILL"] * (call not in ONLY_LOOK):
                with self.subTest(call=call, nth=nth, fault=fault):
                    result = self.traced(store, "-e", f"inject={call}:{fault}:when={nth}")
                    left = files_under("work")
                    state = self.editor("show", store).stdout
                    self.assertIn(state, (old, new))
                    self.assertEqual(files_under("work"), left, "a reader has written")
                    if result.returncode >= 0:
                        is_made = result.returncode == 0 or "was made" in result.stderr
                        self.assertEqual(state == new, is_made, result.stderr)
                    outcomes[fault, state == new, result.returncode == 0] += 1
                    if left == files[state]:
                        continue
                    # The next writer leaves just what other programs would expect.
                    self.assertEqual(self.editor("mend", store).stdout, state)
                    self.assertEqual(files_under("work").keys(), files[state].keys())
                    if name.endswith(".zarr"):
                        self.assertEqual(files_under("work"), files[state])
        for fault in ("error=EIO", "signal=KILL"):
            for is_new in (False, True):
                self.assertGreater(outcomes[fault, is_new, False], 0)

    def test_a_commit_to_zarr(self):
        self.sweep("store.zarr")

    def test_a_commit_to_hdf5(self):
        self.sweep("store.h5")


if __name__ == "__main__":
    main()
