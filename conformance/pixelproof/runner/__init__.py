"""Run scenarios on surfaces, shrink what is new, and build the Result."""
