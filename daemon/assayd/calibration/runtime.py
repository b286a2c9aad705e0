"""A calibration made ready to predict."""

import json
import re
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from msgspec.structs import replace
from numpy.typing import ArrayLike

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Rows, Target
from assayd.calibration.domain import Gauge
from assayd.calibration.encoding import encode, fingerprint
from assayd.calibration.judge import judge, reject
from assayd.calibration.result import Prediction, Reason
from assayd.calibration.steps import Chain
from assayd.errors import AssaydError
from assayd.spectra.align import Aligner, as_numbers, convert_kind, convertible, spectrum_from
from assayd.spectra.spectrum import Spectrum

ID_LENGTH = 12
ID = re.compile(f"[0-9a-f]{{{ID_LENGTH}}}")
_BATCH = 256  # rows at once; their intermediate arrays stay in the cache


def identify(plain: Any) -> str:
    """The id of an encoded definition. 5 counts as 5.0, which is what a float field reads it back as."""
    return fingerprint(json.loads(json.dumps(plain), parse_int=float))[:ID_LENGTH]


def channels_in_use(chains: Sequence[Chain]) -> slice:
    """The part of the axis that any of the chains reads."""
    return slice(min(chain.used.start for chain in chains), max(chain.used.stop for chain in chains))


class _BoundMember:
    def __init__(self, member: Member, axis: Vector, targets: Sequence[Target]) -> None:
        self.chain = Chain(member.steps, axis)
        self.domain_chain = None if member.domain_steps is None else Chain(member.domain_steps, axis)
        self.predict = member.model.bind()
        self.gauge = None if member.domain is None else Gauge(member.domain)
        self.channels = member.channels
        owned = np.equal.outer(member.targets, [target.name for target in targets])
        shares = member.weight * owned * [target.slope for target in targets]  # (own targets, all targets)
        self.shares = None if np.array_equal(shares, np.eye(len(targets))) else shares


class Calibration:
    """Predicts and judges spectra. It never changes, and threads may share it.

    `metrics` (by target) and `provenance` describe it, and affect neither predictions nor the id.
    """

    def __init__(
        self,
        definition: Definition,
        rows: Rows | Callable[[], Rows],
        metrics: Mapping[str, Any] | None = None,
        provenance: Mapping[str, Any] | None = None,
        id: str | None = None,
    ) -> None:
        self.definition, self._rows = definition, rows
        self.metrics, self.provenance = dict(metrics or {}), dict(provenance or {})
        self.id = id or identify(encode(definition)[0])
        self.axis, self.axis_unit, self.kind = definition.axis, definition.axis_unit, definition.kind
        self.targets = definition.targets
        self.names = tuple(target.name for target in self.targets)
        self._members = [_BoundMember(member, self.axis, self.targets) for member in definition.members]
        biases = np.array([target.bias for target in self.targets])
        self._biases = biases if biases.any() else None
        self._corrections = [(self.names.index(c.target), c.bind(self.axis)) for c in definition.corrections]
        gauged = [member for member in definition.members if member.domain is not None]
        judges = [tuple(at for at, m in enumerate(gauged) if name in m.targets) for name in self.names]
        if not all(judges):
            raise ValueError("a target has no member with a domain")
        self._panels = list(dict.fromkeys(judges))  # the distinct sets of domains that judge a target
        self._panel_of = [self._panels.index(own) for own in judges]
        self.used = channels_in_use([member.chain for member in self._members])
        self._used_axis = self.axis[self.used]
        self._aligner = Aligner(self.axis, self.axis_unit, self.kind, self.used)

    def __repr__(self) -> str:
        return f"<Calibration {self.id} for {', '.join(self.names)}>"

    @property
    def rows(self) -> Rows:
        """The training rows. Predicting does not need them, so they are read on first use."""
        if not isinstance(self._rows, Rows):
            self._rows = self._rows()
        return self._rows

    def predict(
        self,
        values: ArrayLike,
        axis: ArrayLike | None = None,
        axis_unit: str | None = None,
        kind: str | None = None,
    ) -> Prediction:
        """The result for one spectrum. Without `axis`, it lies on the calibration's ascending axis."""
        try:
            if (
                axis is None
                and kind is None
                and len(heights := as_numbers(values, "values")) == len(self.axis)
            ):
                return self._assess_aligned(heights[None])[0]
            return self.assess(spectrum_from(values, axis, axis_unit, kind))
        except AssaydError as error:
            return self.reject(error.code, str(error))

    def predict_many(
        self,
        matrix: ArrayLike,
        axis: ArrayLike | None = None,
        axis_unit: str | None = None,
        kind: str | None = None,
    ) -> list[Prediction]:
        """The result for each row of a matrix; a bad row spoils no other."""
        spectra = as_numbers(matrix, "matrix", 2)
        if axis is None and kind is None and spectra.shape[1] == len(self.axis):
            return self._assess_aligned(spectra)
        try:
            return self.assess_many([spectrum_from(row, axis, axis_unit, kind) for row in spectra])
        except AssaydError as error:
            return [self.reject(error.code, str(error))] * len(spectra)

    def assess(self, spectrum: Spectrum) -> Prediction:
        """The result for a spectrum from a reader or a message."""
        try:
            aligned = self.align(spectrum)
        except AssaydError as error:
            return self.reject(error.code, str(error))
        return self._assess_aligned(aligned[None])[0]

    def assess_many(self, spectra: Sequence[Spectrum]) -> list[Prediction]:
        """`assess` for each spectrum, with the arithmetic done together."""
        matrix = np.empty((len(spectra), len(self.axis)))
        rejected = {}
        for row, spectrum in enumerate(spectra):
            try:
                matrix[row] = self.align(spectrum)
            except AssaydError as error:
                matrix[row], rejected[row] = np.nan, self.reject(error.code, str(error))
        return [rejected.get(row, result) for row, result in enumerate(self._assess_aligned(matrix))]

    def reject(self, code: str, message: str) -> Prediction:
        """A bad result with one reason."""
        return reject(self.id, self.targets, Reason(code, message))

    def align(self, spectrum: Spectrum) -> Vector:
        """A spectrum's values on `axis`, where those outside `used` may be NaN; or else an error."""
        values = self._aligner(spectrum)
        if self.kind is None and spectrum.kind and convertible(spectrum.kind, "absorbance"):
            # Tables seldom state their kind. Absorbance is the mirror image of the others, so the
            # training spectra show which of the two they were.
            converted = self._aligner(
                replace(spectrum, values=convert_kind(spectrum.values, spectrum.kind, "absorbance"))
            )
            usual = self.definition.mean_spectrum[self.used]
            if np.linalg.norm(converted[self.used] - usual) < np.linalg.norm(values[self.used] - usual):
                return converted
        return values

    def evaluate(self, spectra: Matrix) -> tuple[Matrix, list[Matrix]]:
        """For finite, aligned spectra: the unjudged values (rows, targets) and each domain's fractions."""
        numbers: Any = self._biases
        fractions = []
        for member in self._members:
            prepared = member.chain(spectra)
            if member.gauge is not None:
                seen = prepared if member.domain_chain is None else member.domain_chain(spectra)
                fractions.append(member.gauge(seen))
            own = member.predict(prepared if member.channels is None else prepared[:, member.channels])
            if member.shares is not None:
                own = own.dot(member.shares)
            numbers = own if numbers is None else numbers + own
        for at, correct in self._corrections:
            numbers[:, at] = correct(spectra, numbers[:, at])
        return numbers, fractions

    def _judge(self, spectra: Matrix, doubts: Mapping[int, Sequence[Reason]]) -> list[Prediction]:
        numbers, by_domain = self.evaluate(spectra)
        tables = [
            (by_domain[panel[0]] if len(panel) == 1 else np.max([by_domain[at] for at in panel], 0)).tolist()
            for panel in self._panels
        ]
        return [
            judge(
                self.id, self.targets, values, [tables[at][row] for at in self._panel_of], doubts.get(row, ())
            )
            for row, values in enumerate(numbers.tolist())
        ]

    @np.errstate(all="ignore")  # what is not finite ends as a bad result
    def _assess_aligned(self, spectra: Matrix) -> list[Prediction]:
        if len(spectra) > _BATCH:
            batches = (spectra[at : at + _BATCH] for at in range(0, len(spectra), _BATCH))
            return [result for batch in batches for result in self._assess_aligned(batch)]
        faults, doubts = self.definition.raw_limits.screen(spectra[:, self.used], self._used_axis)
        if not faults and len(spectra):
            return self._judge(spectra, doubts)
        results = {row: reject(self.id, self.targets, fault) for row, fault in faults.items()}
        if sound := [row for row in range(len(spectra)) if row not in faults]:
            own = {at: doubts[row] for at, row in enumerate(sound) if row in doubts}
            results.update(zip(sound, self._judge(spectra[sound], own), strict=True))
        return [results[row] for row in range(len(spectra))]
