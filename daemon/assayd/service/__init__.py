"""The daemon. Start reading at `daemon.py`, then follow a spectrum through `stream.py`."""
