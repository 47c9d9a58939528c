"""Run a training job in a process of its own, and watch its rows on their way to the model."""
