"""The subprocess in which a framework runs, and the helpers that surfaces use there."""
