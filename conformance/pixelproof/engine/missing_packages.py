"""Tell a package that this machine lacks from a fault of the framework."""

import sys
from importlib.util import find_spec

from pixelproof.judge.violation import Violation
from pixelproof.model.observation import Raised
from pixelproof.worker.failures import NO_MODULE

# Packages that are installed under another name than the one that is imported.
_DISTRIBUTIONS = {
    "cv2": "opencv-python",
    "google": "protobuf",
    "sklearn": "scikit-learn",
    "transfer_queue": "TransferQueue",
    "yaml": "pyyaml",
    "zmq": "pyzmq",
}


def package_behind(violation: Violation, framework: str, usual_output: str) -> str:
    """Return the package whose absence caused the violation, if there is one.

    A framework may catch the error, log it and drop the row. That counts too, unless it logs the
    same for a valid row, as it does for an optional package.
    """
    if violation.kind != "row-dropped":
        return package_for(violation.raised, framework)
    logged = NO_MODULE.search(violation.actual)
    has_other_error = any("ImportError" not in each.types for each in violation.raised)
    if not logged or has_other_error or logged[0] in usual_output:
        return ""
    return _package_of(logged[1], framework)


def package_for(raised: tuple[Raised, ...], framework: str) -> str:
    """Return the package that an exception asks for, if there is one."""
    return _package_of(raised[0].missing_module, framework) if raised else ""


def _package_of(module: str, framework: str) -> str:
    """Return what to install for a module that was not found, if installing can help.

    It cannot for a module of the framework, of an installed package, or of Python itself.
    """
    top = module.partition(".")[0]
    if not top or top == framework.partition(".")[0] or top in sys.stdlib_module_names:
        return ""
    if top != module and (parent := find_spec(top)) and parent.origin:
        return ""
    return _DISTRIBUTIONS.get(top, top)
