"""The suite, as pytest modules. The plugin supplies `trial`, `surface`, `case` and `defect`."""
