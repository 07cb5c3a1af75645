"""The entry point, the command line, the main window and its background work."""
