"""Keeping results true across runs: inputs, keys, finished results, and the run in progress."""
