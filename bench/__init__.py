"""Measures schedulers from outside. Start it with bench/run."""
