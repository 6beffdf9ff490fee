"""The one schema behind the panel, config files, --set and the reference page."""
