"""Parameter models, presets and user preferences."""
