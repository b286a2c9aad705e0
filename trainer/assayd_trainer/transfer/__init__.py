"""Calibration transfer: one instrument's calibration made to serve a second one."""

from assayd_trainer.transfer.report import transfer_report
from assayd_trainer.transfer.suggestion import suggest_standards
from assayd_trainer.transfer.transferring import METHOD_NAMES, Transferred, transfer

__all__ = ["METHOD_NAMES", "Transferred", "suggest_standards", "transfer", "transfer_report"]
