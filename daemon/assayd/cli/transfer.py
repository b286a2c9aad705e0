"""`assayd transfer`."""

import sys
from argparse import ArgumentParser, Namespace
from pathlib import Path

from msgspec.structs import replace

from assayd.calibration import read_calibration, write_calibration
from assayd.calibration.folder import require_replaceable
from assayd.cli.read import add_read_options, read_options
from assayd.errors import AssaydError
from assayd.spectra import read_table


def transfer_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("calibration", type=Path, metavar="DIR", help="the calibration for the primary instrument")
    add("--primary", type=Path, metavar="TABLE", help="the standards on the primary instrument")
    add(
        "--secondary",
        type=Path,
        metavar="TABLE",
        help="the same samples on the second one, under the same ids",
    )
    add("-o", "--output", type=Path, metavar="DIR2", help="the folder for the new calibration")
    add(
        "--method",
        default="auto",
        help="auto (the default), mean-shift, ds, pds, pls2, cca, sst, ic-ds, ic-cca, ic-pls2, response, "
        "ridge, wiener or slope-bias",
    )
    add("--components", type=int, metavar="N", help="the method's rank (default: by leave-one-out)")
    add("--window", type=int, metavar="N", help="the channels in a window of pds (default: by leave-one-out)")
    add(
        "--secondary-axis-unit",
        choices=["nm", "cm-1", "raman_cm-1"],
        help="--axis-unit for --secondary alone",
    )
    add("--secondary-kind", metavar="KIND", help="--kind for --secondary alone")
    add(
        "--suggest",
        type=int,
        metavar="N",
        help="only print the ids of N samples to measure as standards, from --primary or the training rows",
    )
    add_read_options(parser)


def transfer(arguments: Namespace) -> None:
    if arguments.suggest is not None:
        _suggest(arguments)
        return
    if missing := [
        f"--{name}" for name in ("primary", "secondary", "output") if not getattr(arguments, name)
    ]:
        raise AssaydError(
            f"A transfer needs {' and '.join(missing)}. To choose standards first, use --suggest N."
        )
    if arguments.output.resolve() == arguments.calibration.resolve():
        raise AssaydError(
            f"{arguments.output} holds the primary instrument's calibration. Name another folder."
        )
    require_replaceable(arguments.output)

    from rich.console import Console
    from rich.text import Text

    import assayd_trainer.transfer as trainer

    calibration, options = read_calibration(arguments.calibration), read_options(arguments)
    own_options = replace(
        options,
        axis_unit=arguments.secondary_axis_unit or options.axis_unit,
        kind=arguments.secondary_kind or options.kind,
    )
    with Console(stderr=True).status("reading the standards") as status:
        tables = read_table(arguments.primary, options), read_table(arguments.secondary, own_options)
        settings = arguments.method, arguments.components, arguments.window
        done = trainer.transfer(calibration, *tables, *settings, lambda doing: status.update(Text(doing)))
        write_calibration(done.calibration, arguments.output, {"report.html": trainer.transfer_report(done)})
    sys.stderr.writelines(f"note: {note}\n" for note in done.standards.notes)
    sys.stderr.writelines(f"warning: {warning}\n" for warning in done.warnings)
    standards = len(done.calibration.provenance["transfer"]["standards"])
    print(f"Wrote calibration {done.calibration.id} to {arguments.output}")
    print(f"Method {done.method}, {standards} standards. Held out, the instruments' predictions differ by:")
    for target in done.calibration.targets:
        error = done.calibration.metrics[target.name]["transfer_rmse"]
        print(f"  {target.name}: {error:.4g} {target.unit}".rstrip())


def _suggest(arguments: Namespace) -> None:
    from assayd_trainer.transfer import suggest_standards

    if arguments.secondary or arguments.output:
        raise AssaydError("--suggest only names samples. Leave out --secondary and --output.")
    table = arguments.primary and read_table(arguments.primary, read_options(arguments))
    print(*suggest_standards(read_calibration(arguments.calibration), arguments.suggest, table), sep="\n")
