"""What lab values have taught, as plain data, and the calibration that this makes of a trained one."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Target
from assayd.calibration.learning.correction import Correction
from assayd.calibration.learning.growth import grown_domain, grown_raw_limits
from assayd.calibration.learning.members import (
    domain_steps,
    domains_of,
    has_library,
    only,
    with_samples,
    without_offset,
)
from assayd.calibration.models.linear import Linear
from assayd.calibration.runtime import Calibration, identify
from assayd.calibration.steps import Chain
from assayd.errors import AssaydError

VERSION = 1
Spectra = Mapping[str, Vector]  # aligned, by sample key


class Teaching(Struct, frozen=True, forbid_unknown_fields=True):
    """What one target has learned from the lab `values` of the samples that `keys` name, in order of time.

    `edge`, `tilt`, `bias` and `coefficients` are its `Correction`, if it has one. Libraries take the samples
    with `references` (none: they take no sample) and `weights`. The domain takes the samples if it has
    `stretch`, by which its three limits are then multiplied.
    """

    keys: tuple[str, ...]
    values: tuple[float, ...]
    lowest: float
    highest: float
    half_width: float
    edge: float | None = None
    tilt: float = 0.0
    bias: float = 0.0
    coefficients: tuple[float, ...] = ()
    references: tuple[float, ...] = ()
    weights: tuple[float, ...] = ()
    stretch: tuple[float, float, float] | None = None


class Lesson(Struct, frozen=True, forbid_unknown_fields=True):
    """All that a learned calibration differs in from its trained one. This is a stored format."""

    targets: dict[str, Teaching]
    version: int = VERSION

    @property
    def keys(self) -> set[str]:
        """The samples that it rests on."""
        return {key for teaching in self.targets.values() for key in teaching.keys}

    def encoded(self) -> bytes:
        """The bytes that the journal keeps."""
        return msgspec.msgpack.encode(self)

    @staticmethod
    def decoded(change: bytes) -> "Lesson":
        """The reverse of `encoded`."""
        try:
            lesson = msgspec.msgpack.decode(change, type=Lesson)
        except msgspec.DecodeError as error:
            raise AssaydError(f"A learned calibration cannot be read ({error}). Roll it back.") from None
        if lesson.version > VERSION:
            raise AssaydError(f"A learned calibration has format {lesson.version}. Upgrade assayd.")
        return lesson

    def id(self, trained: Calibration) -> str:
        """The id of the calibration that it makes. Keys are hashes of spectra, so this covers those too."""
        return identify([trained.id, hashlib.sha256(self.encoded()).hexdigest()])


def apply(trained: Calibration, lesson: Lesson, spectra: Spectra) -> Calibration:
    """The calibration that a lesson makes. It takes as long after a thousand updates as after one."""
    definition, taught = trained.definition, lesson.targets
    members = []
    for member in definition.members:
        if taught.keys().isdisjoint(member.targets):
            members.append(member)
        else:
            members += _members(definition, member, taught, spectra)
            members += _judges(definition, member, taught, spectra)
    raw_limits = definition.raw_limits
    if trusted := sorted({key for own in taught.values() if own.stretch for key in own.keys}):
        raw_limits = grown_raw_limits(raw_limits, _matrix(spectra, trusted)[:, trained.used])
    learned = replace(
        definition,
        raw_limits=raw_limits,
        targets=tuple(_taught_target(target, taught.get(target.name)) for target in definition.targets),
        members=tuple(members),
        corrections=tuple(
            _correction(definition, target, own)
            for target in definition.targets
            if (own := taught.get(target.name)) and own.coefficients
        ),
    )
    provenance = trained.provenance | {"learned_from": trained.id, "lab_samples": len(lesson.keys)}
    return Calibration(learned, lambda: trained.rows, trained.metrics, provenance, lesson.id(trained))


def _matrix(spectra: Spectra, keys: Sequence[str]) -> Matrix:
    return np.array([spectra[key] for key in keys])


def _members(
    definition: Definition, member: Member, taught: Mapping[str, Teaching], spectra: Spectra
) -> list[Member]:
    """A member without its domain. Each target whose library takes samples gets a member of its own."""
    rest, parts = list(member.targets), []
    for target in definition.targets if has_library(member) else ():
        if target.name in rest and (own := taught.get(target.name)) and own.references:
            rest.remove(target.name)
            measured, values = _matrix(spectra, own.keys), np.array(own.values)
            part = without_offset(definition, only(member, [target.name]), target, measured, values)
            references, weights = np.array(own.references), np.array(own.weights)
            parts.append(with_samples(part, target, definition.axis, measured, references, weights))
    return [*parts, only(member, rest)] if rest else parts


def _judges(
    definition: Definition, member: Member, taught: Mapping[str, Teaching], spectra: Spectra
) -> list[Member]:
    """Members that add nothing to a value, and hold a member's domain as each target's samples grow it."""
    if member.domain is None:
        return []
    groups: dict[tuple[tuple[str, ...], tuple[float, ...]] | None, list[str]] = {}
    for name in member.targets:
        own = taught.get(name)
        groups.setdefault((own.keys, own.stretch) if own and own.stretch else None, []).append(name)
    steps, judges = domain_steps(member), []
    for growth, names in groups.items():
        domain = member.domain
        if growth:
            keys, stretch = growth
            domain = grown_domain(domain, Chain(steps, definition.axis)(_matrix(spectra, keys)))
            domain = replace(domain, limits=tuple(np.multiply(domain.limits, stretch).tolist()))
        nothing = Linear(np.zeros((len(domain.mean), len(names))), np.zeros(len(names)))
        judges.append(Member(steps, nothing, tuple(names), domain=domain))
    return judges


def _correction(definition: Definition, target: Target, own: Teaching) -> Correction:
    steps, domain = domains_of(definition, target.name)[0]
    span = (target.lowest, target.highest)
    return Correction(
        target.name, steps, domain, span, own.edge, own.tilt, own.bias, np.array(own.coefficients)
    )


def _taught_target(target: Target, teaching: Teaching | None) -> Target:
    if teaching is None:
        return target
    return replace(target, lowest=teaching.lowest, highest=teaching.highest, half_width=teaching.half_width)
