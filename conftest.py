pytest_plugins = ["pixelproof.plugin"]
