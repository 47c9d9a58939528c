"""Runs scenarios against a surface, and turns what it sees into findings."""
