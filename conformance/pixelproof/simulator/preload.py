"""Imported by multiprocessing's fork server, so that the jobs need not import a framework each."""

import os
from contextlib import suppress
from pkgutil import resolve_name

from pixelproof.simulator.job_process import LOAD, set_up

with suppress(Exception):  # the first job's process meets the same error, and can report it
    set_up(resolve_name(os.environ[LOAD]))
