pytest_plugins = ["pixelproof.laws.plugin"]
