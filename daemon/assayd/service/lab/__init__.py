"""Lab values: matching them to spectra, scoring the calibration, and learning from them."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from assayd.service.daemon import Daemon


class Lab:
    """The lab loop of all streams. It starts before the sources and the HTTP server, and stops after them."""

    def __init__(self, daemon: Daemon) -> None:
        self._daemon = daemon

    def start(self) -> None:
        """Make the lab's tables, and begin watching for lab values."""

    def stop(self) -> None:
        """Finish the work in hand."""
