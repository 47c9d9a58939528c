"""Renderings of a Result, one to a file."""
