"""A calibration that runs beside the active one, unpublished."""

from collections import Counter, defaultdict

from assayd.calibration import Calibration
from assayd.calibration.result import Prediction
from assayd.service.assessing import Assessor
from assayd.service.messages import ShadowStatus
from assayd.spectra import Spectrum


class Shadow:
    """Predicts the spectra of one grade again, and sums up how it differs."""

    def __init__(self, calibration: Calibration, grade: str) -> None:
        self.calibration, self.grade = calibration, grade
        self.status = ShadowStatus(calibration.id, 0, {}, {}, {})
        self._assess = Assessor()
        self._counts: Counter[str] = Counter()
        self._sums: defaultdict[str, float] = defaultdict(float)
        self._largest: defaultdict[str, float] = defaultdict(float)

    def compare(self, spectra: list[Spectrum], published: list[Prediction]) -> None:
        """Take in some spectra, with what the active calibration said of them."""
        predictions = self._assess(self.calibration, spectra)
        for own, active in zip(predictions, published, strict=True):
            for name in own.values.keys() & active.values.keys():
                new, old = own.values[name].value, active.values[name].value
                if new is not None and old is not None:
                    self._counts[name] += 1
                    self._sums[name] += new - old
                    self._largest[name] = max(self._largest[name], new - old, key=abs)
        self.status = ShadowStatus(
            self.calibration.id,
            self.status.compared + len(spectra),
            {name: value.value for name, value in predictions[-1].values.items()},
            {name: self._sums[name] / count for name, count in self._counts.items()},
            dict(self._largest),
        )
