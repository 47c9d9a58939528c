"""The command line: parse the arguments, then call."""

from pixelproof.cli.parser import main

__all__ = ["main"]
