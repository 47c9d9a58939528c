"""All that knows pytest: the laws as test modules, the plugin, the collector and the launcher."""
