"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time

from tqdm import tqdm

_LOG_INTERVAL = 15.0


class Progress:
    def __init__(self, unit: str) -> None:
        self._unit, self._logged = unit, time.monotonic()
        self._bar = tqdm(unit=f" {unit}", leave=False, disable=not sys.stderr.isatty())

    def update(self, done: int, total: int, label: str = "") -> None:
        if not self._bar.disable:
            self._bar.total = total
            self._bar.set_postfix_str(label[:50], refresh=False)
            self._bar.update(done - self._bar.n)
        elif time.monotonic() - self._logged > _LOG_INTERVAL:
            self._logged = time.monotonic()
            print(
                f"pixelproof: {done:,} of {total:,} {self._unit} {label}",
                file=sys.stderr,
                flush=True,
            )

    def close(self) -> None:
        self._bar.close()
