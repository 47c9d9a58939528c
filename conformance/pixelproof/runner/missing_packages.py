"""Tell a package that this machine lacks from a fault of the framework."""

import sys
from importlib.util import find_spec

from pixelproof.api.observation import Raised
from pixelproof.api.result import install_command
from pixelproof.checks.violation import Violation
from pixelproof.runner.classified import Absence
from pixelproof.worker.failures import NO_MODULE

# What our extras install, by the name that is imported. We advise nothing else: any other name may
# be a typo, which a stranger can register.
IN_OUR_EXTRAS = {
    "agentlightning": "agentlightning",
    "av": "av",
    "cachetools": "cachetools",
    "cv2": "opencv-python-headless",
    "datasets": "datasets",
    "decord": "decord",
    "fastapi": "fastapi",
    "megatron": "megatron-core",
    "pyarrow": "pyarrow",
    "qwen_vl_utils": "qwen-vl-utils",
    "swift": "ms-swift",
    "timm": "timm",
    "torchvision": "torchvision",
    "transfer_queue": "TransferQueue",
    "transformers": "transformers",
    "trl": "trl",
    "unirl": "unirl",
    "uvicorn": "uvicorn",
    "verl": "verl",
    "zmq": "pyzmq",
}


def lacking(module: str) -> Absence:
    """Say that a module is missing, and how to install it if we know."""
    if module in IN_OUR_EXTRAS:
        return not_installed(IN_OUR_EXTRAS[module])
    reason = f"it imports {module}, which is not installed, and is in none of pixelproof's extras"
    return Absence("lacks a package", reason)


def not_installed(*requirements: str) -> Absence:
    reason = f"a package is missing: {install_command(requirements)}"
    return Absence("lacks a package", reason, requirements)


def module_behind(violation: Violation, framework: str, usual_output: str) -> str:
    """Return the module whose absence caused a crash or a lost row, if there is one.

    A framework may catch the error, log it and drop the row. That counts too, unless it logs the
    same for a valid row, as it does for an optional package.
    """
    if violation.kind != "row-dropped":
        return missing_module(violation.raised, framework)
    logged = NO_MODULE.search(violation.actual)
    has_other_error = any("ImportError" not in raised.types for raised in violation.raised)
    if not logged or has_other_error or logged[0] in usual_output:
        return ""
    return _installable(logged[1], framework)


def missing_module(raised: tuple[Raised, ...], framework: str) -> str:
    """Return the module that an exception asks for, if there is one."""
    return _installable(raised[0].missing_module, framework) if raised else ""


def _installable(module: str, framework: str) -> str:
    """Return the top of a module that was not found, if installing something can help.

    It cannot for a module of the framework, of an installed package, or of Python itself.
    """
    top = module.partition(".")[0].replace("-", "_")
    if not top or top == framework.partition(".")[0] or top in sys.stdlib_module_names:
        return ""
    if "." in module and (parent := find_spec(top)) and parent.origin:
        return ""
    return top
