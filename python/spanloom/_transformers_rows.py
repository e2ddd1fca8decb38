"""Stored pickles name this module, so it stays. The code is in `spanloom._hf.rows`."""

from spanloom._hf.rows import Row, restore_row

__all__ = ["Row", "restore_row"]
