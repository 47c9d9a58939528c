"""Progress on standard error: a bar on a terminal, and a line now and then in a log."""

import sys
import time

from tqdm import tqdm

_LOG_INTERVAL = 15.0
_LONG = 60  # seconds


class Progress:
    def __init__(self, unit: str) -> None:
        self._unit, self._logged = unit, time.monotonic()
        self._has_said = False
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

    def say_if_long(self, seconds: float, what: str) -> None:
        """Say once that the audit has much work ahead, while the user can still choose less."""
        if seconds > _LONG and not self._has_said:
            self._has_said = True
            time_left = f"about {seconds / 60:,.0f} min"
            tqdm.write(f"pixelproof: {what}: {time_left}. --sample ROWS checks fewer.", sys.stderr)

    def close(self) -> None:
        self._bar.close()
