"""Finding out, without running it, whether a config would work and what it would publish."""

import re
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager

from assayd.errors import AssaydError
from assayd.service.config import Config, StreamSettings, require_writable, split_address
from assayd.service.journal import Archive
from assayd.service.ports import listening_socket
from assayd.service.setup import plan_start, targets_of
from assayd.service.state import StateFolder


def inspect(config: Config) -> tuple[list[str], list[str]]:
    """Lines that describe the streams and the outputs' tag maps, and the faults."""
    lines: list[str] = []
    faults: list[str] = []

    @contextmanager
    def noting_faults() -> Iterator[None]:
        try:
            yield
        except AssaydError as error:
            faults.append(str(error))

    state = StateFolder(config.state)
    running = state.in_use()
    lines += [f"state: {state.path}{' (its daemon is running)' * running}", f"http: {config.http.listen}"]
    with noting_faults():
        require_writable(state.path, "The daemon's state")
    with noting_faults():
        if not running:
            listening_socket(*split_address(config.http.listen), "[http] listen").close()
    faults += _shared_ports(config)
    targets: dict[str, dict[str, str]] = {stream.name: {} for stream in config.streams}
    with closing(Archive(state.journal)) as archive:
        with noting_faults():
            if archive.path.exists() and not running:
                archive.verify()
        for stream in config.streams:
            lines.append(f"stream {stream.name}")
            with noting_faults():
                lines.append(f"  source: {stream.source.check(running) if stream.source else 'HTTP only'}")
            with noting_faults():
                if stream.lab.folder:
                    require_writable(stream.lab.folder, "Lab values")
            with noting_faults():
                targets[stream.name] = _calibrations(stream, state, archive, lines, faults)
    for label, output in config.labelled_outputs().items():
        lines.append(f"output {label}")
        with noting_faults():
            lines += [f"  {line}" for line in output.check(config, targets, running)]
    return lines, list(dict.fromkeys(faults))


def _calibrations(
    stream: StreamSettings, state: StateFolder, archive: Archive, lines: list[str], faults: list[str]
) -> dict[str, str]:
    """Describe the calibrations that a stream would start with, and give their targets."""
    plan = plan_start(stream, state, archive)
    faults += [f'stream "{stream.name}": {fault}' for fault in plan.faults.values()]
    for grade, calibration in plan.calibrations.items():
        names = ", ".join(f"{each.name} ({each.unit})".removesuffix(" ()") for each in calibration.targets)
        axis = calibration.axis[calibration.used]
        span = f"{axis[0]:.6g}-{axis[-1]:.6g} {calibration.axis_unit or ''}".strip()
        note = "" if plan.setup.configured.get(grade) == calibration.id else ", in place of the config's"
        lines.append(
            f"  {f'grade {grade}' if grade else 'calibration'}: {calibration.id}{note}; {names}; {span}"
        )
    if not plan.setup.history:
        lines.append("  no calibration: spectra are only collected")
    return targets_of(plan.calibrations)


def _shared_ports(config: Config) -> list[str]:
    """Each of these ports is free now, and the second part to take it would fail."""
    parts = [config.http, *(stream.source for stream in config.streams), *config.outputs]
    addresses = [getattr(part, "bind", None) or getattr(part, "listen", "") for part in parts]
    counts = Counter(found[0] for address in addresses if (found := re.search(r"[^/]+:[1-9]\d*$", address)))
    return [
        f"{address} is in the config twice. Give each its own port." for address, n in counts.items() if n > 1
    ]
