"""Runnable agents and demos. Run them from the repository's root, with `python -m examples.NAME`."""
