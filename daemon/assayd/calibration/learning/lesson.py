"""What lab values have taught, as plain data, and the calibration that this makes of a trained one."""

import hashlib
from collections.abc import Mapping, Sequence

import msgspec
import numpy as np
from msgspec import Struct
from msgspec.structs import replace

from assayd.arrays import Matrix, Vector
from assayd.calibration.definition import Definition, Member, Target
from assayd.calibration.domain import Domain
from assayd.calibration.learning.correction import Correction
from assayd.calibration.learning.growth import grown_domain, grown_lwpls, grown_raw_limits
from assayd.calibration.models.gpr import Gpr
from assayd.calibration.models.linear import Linear
from assayd.calibration.models.lwpls import Lwpls
from assayd.calibration.runtime import Calibration, identify
from assayd.calibration.steps import AnyStep, Chain
from assayd.errors import AssaydError

VERSION = 1
Spectra = Mapping[str, Vector]  # aligned, by sample key


class Teaching(Struct, frozen=True, forbid_unknown_fields=True):
    """What one target has learned from the lab `values` of the samples that `keys` name, in order of time.

    `edge`, `tilt`, `bias` and `coefficients` are its `Correction`, if it has one. Libraries take the samples
    with `references` (none: they take no sample) and `weights`, while their own rows weigh `training_weight`,
    and LWPLS uses the share `components` of its components. The domain takes the samples if it has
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
    training_weight: float = 1.0
    components: float = 1.0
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


def domains_of(definition: Definition, name: str) -> list[tuple[tuple[AnyStep, ...], Domain]]:
    """The domains that judge a target, each with the steps through which it sees a spectrum."""
    return [
        (_domain_steps(member), member.domain)
        for member in definition.members
        if member.domain is not None and name in member.targets
    ]


def _domain_steps(member: Member) -> tuple[AnyStep, ...]:
    return member.steps if member.domain_steps is None else member.domain_steps


def has_library(member: Member) -> bool:
    """Whether a member's model can take more rows."""
    return isinstance(member.model, Lwpls | Gpr)


def apply(trained: Calibration, lesson: Lesson, spectra: Spectra) -> Calibration:
    """The calibration that a lesson makes. It takes as long after a thousand updates as after one."""
    definition, taught = trained.definition, lesson.targets
    members = []
    for member in definition.members:
        if taught.keys().isdisjoint(member.targets):
            members.append(member)
        else:
            members += _taught_members(definition, replace(member, domain=None), taught, spectra)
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


def taught_member(
    definition: Definition, member: Member, taught: Mapping[str, Teaching], spectra: Spectra
) -> Member:
    """A member with samples in its library, for the `taught` targets alone, which share those samples."""
    first, targets = next(iter(taught.values())), {target.name: target for target in definition.targets}
    prepared = Chain(member.steps, definition.axis)(_matrix(spectra, first.keys))
    prepared = prepared if member.channels is None else prepared[:, member.channels]
    model, weights = member.model, np.array(first.weights)
    references = np.zeros((len(prepared), len(member.targets)))
    if isinstance(model, Lwpls):
        # The other targets' columns are ignored, but in a joint fit they must not pull it astray.
        references += model.bind()(prepared) if model.joint else model.references.mean(axis=0)
    for at, name in enumerate(member.targets):
        if name in taught:
            references[:, at] = (np.array(taught[name].references) - targets[name].bias) / targets[name].slope
    if isinstance(model, Lwpls):
        model = grown_lwpls(model, prepared, references, weights, first.training_weight)
    elif isinstance(model, Gpr):
        model = model.with_rows(prepared, references, weights)
    return replace(_only(member, list(taught)), model=model)


def with_fewer_components(member: Member, shares: Mapping[str, float]) -> Member:
    """An LWPLS member that uses, by target, a share of its components; any other as it is."""
    if not isinstance(member.model, Lwpls):
        return member
    counts = tuple(
        (max(round(first * shares.get(name, 1)), 1), max(round(last * shares.get(name, 1)), 1))
        for name, (first, last) in zip(member.targets, member.model.components, strict=True)
    )
    return replace(member, model=replace(member.model, components=counts))


def _matrix(spectra: Spectra, keys: Sequence[str]) -> Matrix:
    return np.array([spectra[key] for key in keys])


def _only(member: Member, names: Sequence[str]) -> Member:
    """A member whose other targets' columns count for nothing."""
    return replace(member, targets=tuple(name if name in names else "" for name in member.targets))


def _taught_members(
    definition: Definition, member: Member, taught: Mapping[str, Teaching], spectra: Spectra
) -> list[Member]:
    """A member split by the samples that its targets have values for; mostly these are the same."""
    groups: dict[tuple[str, ...], dict[str, Teaching]] = {}
    for name in member.targets:
        if has_library(member) and name in taught and taught[name].references:
            groups.setdefault(taught[name].keys, {})[name] = taught[name]
    shares = {name: teaching.components for name, teaching in taught.items()}
    parts = [
        with_fewer_components(taught_member(definition, member, own, spectra), shares)
        for own in groups.values()
    ]
    rest = [name for name in member.targets if not any(name in own for own in groups.values())]
    return [*parts, _only(member, rest)] if rest else parts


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
    steps, judges = _domain_steps(member), []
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
