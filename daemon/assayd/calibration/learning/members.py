"""A calibration's members as lab samples change them, one target at a time."""

from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from assayd.arrays import Indices, Matrix, Vector
from assayd.calibration.definition import Definition, Member, Target
from assayd.calibration.domain import Domain
from assayd.calibration.encoding import encode, fingerprint
from assayd.calibration.learning.growth import grown_lwpls
from assayd.calibration.learning.offset import offset_step, signature
from assayd.calibration.models.gpr import Gpr
from assayd.calibration.models.lwpls import Lwpls
from assayd.calibration.steps import AnyStep, Chain

RECENT = 50  # the last samples, from which an offset and a drift are found
_FEWEST_COMPONENTS = 0.6  # of the trained count, whose last components are the first to go astray
_MOST_CELLS = 1_500_000  # rows times channels; more are too slow to predict the recent samples at each value


def domain_steps(member: Member) -> tuple[AnyStep, ...]:
    """The steps through which a member's domain sees a spectrum."""
    return member.steps if member.domain_steps is None else member.domain_steps


def domains_of(definition: Definition, name: str) -> list[tuple[tuple[AnyStep, ...], Domain]]:
    """The domains that judge a target, each with its steps."""
    return [
        (domain_steps(member), member.domain)
        for member in definition.members
        if member.domain is not None and name in member.targets
    ]


def has_library(member: Member) -> bool:
    """Whether a member's model can take more rows."""
    return isinstance(member.model, Lwpls | Gpr)


def only(member: Member, names: Sequence[str]) -> Member:
    """A member without a domain, that gives values for some of its targets alone."""
    model, own = member.model, [at for at, name in enumerate(member.targets) if name in names]
    if isinstance(model, Lwpls) and not model.joint:
        components = tuple(model.components[at] for at in own)
        model = replace(model, references=model.references[:, own], components=components)
        return replace(member, model=model, targets=tuple(member.targets[at] for at in own), domain=None)
    return replace(
        member, targets=tuple(each if each in names else "" for each in member.targets), domain=None
    )


def without_offset(
    definition: Definition, member: Member, target: Target, spectra: Matrix, values: Vector
) -> Member:
    """An LWPLS member that first removes the offset that lab samples show. Without one, the same member."""
    model = member.model
    if not isinstance(model, Lwpls) or len(model.references) * len(model.library.mean) > _MOST_CELLS:
        return member
    domains = {fingerprint(encode(steps)[0]): own for steps, own in domains_of(definition, target.name)}
    if (domain := domains.get(fingerprint(encode(member.steps)[0]))) is None:
        return member
    chain, references = Chain(member.steps, definition.axis), model.references[:, _column(member, target)]
    per_unit = np.zeros(len(chain.axis))
    per_unit[_channels(member)] = signature(model.library, references)
    excess = _unscaled(values[-RECENT:], target) - references.mean()
    step = offset_step(domain, chain.axis, chain(spectra[-RECENT:]), np.outer(excess, per_unit))
    return member if step is None else replace(member, steps=(*member.steps, step))


def with_samples(
    member: Member, target: Target, axis: Vector, spectra: Matrix, values: Vector, weights: Vector
) -> Member:
    """A member whose library, if it has one, also holds some samples. Its own rows weigh as the first."""
    if not isinstance(model := member.model, Lwpls | Gpr):
        return member
    prepared = _prepared(member, axis, spectra)
    # In a joint fit, the other targets' columns must not pull it astray.
    references = model.bind()(prepared) if len(member.targets) > 1 else np.empty((len(prepared), 1))
    references[:, _column(member, target)] = _unscaled(values, target)
    if isinstance(model, Gpr):
        return replace(member, model=model.with_rows(prepared, references, weights))
    counts = tuple((min(first, round(_FEWEST_COMPONENTS * last)), last) for first, last in model.components)
    grown = grown_lwpls(model, prepared, references, weights, weights[0])
    return replace(member, model=replace(grown, components=counts))


def values_by(members: Sequence[Member], target: Target, axis: Vector, spectra: Matrix) -> Vector:
    """A target's values for aligned spectra, as a calibration of these members gives them."""
    total = np.zeros(len(spectra))
    for member in members:
        predicted = member.model.bind()(_prepared(member, axis, spectra))
        total += member.weight * predicted[:, _column(member, target)]
    return target.slope * total + target.bias


def _column(member: Member, target: Target) -> int:
    return member.targets.index(target.name)


def _channels(member: Member) -> slice | Indices:
    return slice(None) if member.channels is None else member.channels


def _prepared(member: Member, axis: Vector, spectra: Matrix) -> Matrix:
    return Chain(member.steps, axis)(spectra)[:, _channels(member)]


def _unscaled(values: Vector, target: Target) -> Vector:
    return (values - target.bias) / target.slope
