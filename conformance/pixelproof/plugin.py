"""The name under which a conftest or `pytest -p` loads the plugin."""

pytest_plugins = ["pixelproof.laws.plugin"]
