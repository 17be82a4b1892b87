"""Shows how far a long call has come, in a terminal or a notebook."""

from __future__ import annotations

import sys
import time
from typing import Any

QUIET_SECONDS = 1
BAR_WIDTH = 30


def notebook_display() -> Any:
    """IPython's `display` if this is a notebook's kernel, and otherwise None."""
    ipython = sys.modules.get("IPython")
    if ipython is None or not hasattr(ipython.get_ipython(), "kernel"):
        return None
    return ipython.display.display


class ProgressBar:
    """Appears once the call has taken a second, and is gone when it ends."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._line = ""
        self._cell: Any = None

    def __call__(self, share: float) -> None:
        seconds = time.monotonic() - self._start
        if seconds < QUIET_SECONDS:
            return
        text = f"{share:4.0%}, {seconds:.0f} s" if share > 0 else f"starting, {seconds:.0f} s"
        if share > 0.01:
            text += f", about {seconds * (1 - share) / share:.0f} s left"
        if display := notebook_display():
            html = f'<progress value="{share:.3f}"></progress> {text}'
            shown = {"text/plain": text, "text/html": html}
            if self._cell is None:
                self._cell = display(shown, raw=True, display_id=True)
            else:
                self._cell.update(shown, raw=True)
        elif sys.stderr is not None and sys.stderr.isatty():
            self._rewrite(f"chunkrun [{'#' * round(share * BAR_WIDTH):{BAR_WIDTH}}] {text}")

    def close(self) -> None:
        if self._cell is not None:
            self._cell.update({"text/plain": ""}, raw=True)
        if self._line:
            self._rewrite("")

    def _rewrite(self, line: str) -> None:
        print(f"\r{line:{len(self._line)}}", end="" if line else "\r", file=sys.stderr, flush=True)
        self._line = line
