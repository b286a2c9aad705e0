"""Files of each format, written from the formats' descriptions and sharing no code with the readers."""

import struct
from itertools import groupby

import numpy as np

AXIS = np.arange(1100.0, 1180.0, 2.0)
SPECTRA = np.round(0.5 + 0.3 * np.sin(AXIS / 9 + np.arange(3)[:, None]), 4)


def placed(size, *fields):
    """Zero bytes with (offset, struct layout, values...) written into them."""
    data = bytearray(size)
    for at, layout, *values in fields:
        struct.pack_into(layout, data, at, *values)
    return bytes(data)


def spc(spectra, numbers="f4", order="<", axis="even", x_type=3):
    """`axis` is "even", "stored", "own" or "directory", which stores the spectra in reverse."""
    flags = (numbers == "i2") + 4 * (len(spectra) > 1) + {"even": 0, "stored": 128}.get(axis, 192)
    exponent, positions = -128 if numbers == "f4" else 1, AXIS.astype(order + "f4").tobytes()
    parts = []
    for index, values in enumerate(spectra):
        scaled = values if numbers == "f4" else np.round(values * 2.0 ** (8 * int(numbers[1]) - exponent))
        head = placed(32, (1, order + "bH", exponent, index), (16, order + "I", len(AXIS)))
        parts.append(head + (positions if flags & 64 else b"") + scaled.astype(order + numbers).tobytes())
    body, points = positions * (axis == "stored") + b"".join(parts), 0 if flags & 64 else len(AXIS)
    if axis == "directory":
        places = [512 + len(parts[0]) * index for index in reversed(range(len(parts)))]
        entries = b"".join(struct.pack(order + "IIf", at, len(parts[0]), 1) for at in places)
        body, points = b"".join(reversed(parts)) + entries, 512 + len(body)
    fields = (
        flags,
        0x4B if order == "<" else 0x4C,
        exponent,
        points,
        AXIS[0],
        AXIS[-1],
        len(spectra),
        x_type,
        2,
    )
    return placed(512, (0, order + "BBxbIddIBB", *fields)) + body


def old_spc(spectra):
    header = placed(
        224, (0, "<BBhfffBB", 4 * (len(spectra) > 1), 0x4D, 2, len(AXIS), AXIS[0], AXIS[-1], 3, 2)
    )
    halves = np.round(spectra * 2.0**30).astype("<i4").view("<u2").reshape(len(spectra), -1, 2)
    return header + b"".join(placed(32, (1, "b", 2)) + each[:, ::-1].tobytes() for each in halves)


def omnic(spectra):
    parts = []
    for index, values in enumerate(spectra):
        parts.append((2, placed(140, (4, "<IB3xB3xff", len(AXIS), 3, 17, AXIS[-1], AXIS[0]))))
        if len(spectra) > 1:
            parts.append((107, placed(260, (0, "8s", b"s%d" % index), (256, "<I", 4_000_000_000))))
        parts.append((3, values[::-1].astype("<f4").tobytes()))
    places = 320 + 16 * len(parts) + np.cumsum([0] + [len(part) for _, part in parts])
    entries = [(304 + 16 * i, "<HII", key, places[i], len(part)) for i, (key, part) in enumerate(parts)]
    header = placed(places[0], (0, "18s", b"Spectral Data File"), (294, "<H", len(parts)), *entries)
    return header + b"".join(part for _, part in parts)


def perkinelmer(values):
    members = {
        35698: struct.pack("<Hdd", 29981, AXIS[0], AXIS[-1]),
        35701: struct.pack("<HI", 29995, len(AXIS)),
        35703: b"#u\2\0nm",
        35704: b"#u\1\0A",
        35708: struct.pack("<HI", 29974, 8 * len(AXIS)) + values.astype("<f8").tobytes(),
    }
    body = b"".join(struct.pack("<Hi", member, len(value)) + value for member, value in members.items())
    return b"PEPE".ljust(44) + struct.pack("<Hi", 120, len(body)) + body


def asd(values, reference=None):
    header = placed(484, (0, "3s", b"as7"), (191, "<ffB4xH", AXIS[0], 2, 2, len(AXIS)))
    counts, white = (values, 0 * values) if reference is None else (values * reference, reference)
    between = struct.pack("<hddH", -(reference is not None), 0, 46000.5, 4) + b"note"
    return header + counts.astype("<f8").tobytes() + between + white.astype("<f8").tobytes() + bytes(46)


def foss(spectra, fat, deleted=()):
    """A .CAL file whose axis has two segments."""
    header = placed(
        896,
        (0, "<5H", 2, len(spectra) - len(deleted), len(deleted), len(AXIS), 2),
        (160, "<3H", 2, 10, len(AXIS) - 10),
        (202, "<H2f", 1, AXIS[0], AXIS[10]),
        (232, "<2f", 2, 2),
        (384, "16s16s", b"Ash", b"Fat"),
    )
    heads = [struct.pack("<13sH?", b"s%d" % index, index, index in deleted) for index in range(len(spectra))]
    records = [
        head.ljust(256, b"\0")
        + values.astype("<f4").tobytes().ljust(256, b"\0")
        + placed(128, (4, "<f", lab))
        for head, values, lab in zip(heads, spectra, fat, strict=True)
    ]
    return header + b"".join(records + heads)


def opus(*blocks):
    """Each block is (type of data, values); a matrix becomes a series."""
    parts = []
    for data_type, values in blocks:
        code, stored = 3 | 3 << 2 | data_type << 10 | (values.ndim - 1) << 20, values.astype("<f4")
        content = stored.tobytes()
        if values.ndim == 2:
            content = struct.pack("<6i", 0, len(values), 24, 4 * len(AXIS), 200, 0)
            content += b"".join(row.tobytes() + b"\1" * 200 for row in stored)
        floats = {b"FXV": AXIS[0], b"LXV": AXIS[-1], b"CSF": 1, b"MNY": stored.min(), b"MXY": stored.max()}
        status = b"".join(struct.pack("<4shhd", key, 1, 4, value) for key, value in floats.items())
        status += struct.pack("<4shhi4shh4s8s", b"NPT", 0, 2, len(AXIS), b"DXU", 3, 2, b"WN", b"END")
        parts += [(code, content), (code | 1 << 4, status)]
    places = 24 + 12 * len(parts) + np.cumsum([0] + [len(part) for _, part in parts])
    entries = [struct.pack("<3i", code, len(part) // 4, places[i]) for i, (code, part) in enumerate(parts)]
    header = b"\n\n\xfe\xfe" + struct.pack("<d3i", 920622, 24, len(parts), len(parts))
    return header + b"".join(entries + [part for _, part in parts])


def squeezed(number, positive, negative=""):
    first, *rest = str(abs(number))
    return (negative if number < 0 else positive)[int(first)] + "".join(rest)


def jcamp_table(integers, form, per_line=7):
    """`form` is AFFN, PAC, SQZ, SQZDUP, DIF or DIFDUP."""
    lines, differences = [], form.startswith("DIF")
    for start in range(0, len(integers), per_line):
        own = integers[start : start + per_line + differences]
        if form in ("AFFN", "PAC"):
            tokens = [f" {each:.6E}" if form == "AFFN" else f"{each:+d}" for each in own]
        else:
            tokens = [squeezed(each, "@ABCDEFGHI", "@abcdefghi") for each in own]
        if differences:
            tokens[1:] = [squeezed(each, "%JKLMNOPQR", "%jklmnopqr") for each in np.diff(own)]
        if form.endswith("DUP"):
            runs = [(token, len(list(run))) for token, run in groupby(tokens)]
            tokens = [token + (squeezed(count, " STUVWXYZs") if count > 1 else "") for token, count in runs]
        lines.append(f"{1100 + 2 * start}{''.join(tokens)}\n")
    return "".join(lines)


def jcamp(integers, form="DIFDUP", title="s0", per_line=7):
    return (
        f"##TITLE={title}\n##JCAMP-DX=4.24 $$ a comment\n##DATA TYPE=INFRARED SPECTRUM\n##XUNITS=NANOMETERS\n"
        f"##YUNITS=ABSORBANCE\n##XFACTOR=1\n##YFACTOR=0.0001\n##FIRSTX=1100\n"
        f"##LASTX={1098 + 2 * len(integers)}\n"
        f"##NPOINTS={len(integers)}\n##XYDATA=(X++(Y..Y))\n{jcamp_table(integers, form, per_line)}##END=\n"
    ).encode()


def in_units(values):
    return [round(value * 10_000) for value in values]


def linked_jcamp(spectra):
    blocks = b"".join(jcamp(in_units(values), title=f"s{index}") for index, values in enumerate(spectra))
    return b"##TITLE=all\n##JCAMP-DX=5\n##DATA TYPE=LINK\n##BLOCKS=%d\n%s##END=\n" % (len(spectra), blocks)


def paged_jcamp(spectra):
    pages = "".join(
        f"##PAGE=N={index}\n##DATA TABLE=(X++(Y..Y)), XYDATA\n{jcamp_table(in_units(values), 'DIF')}"
        for index, values in enumerate(spectra)
    )
    return (
        f"##TITLE=run\n##JCAMP-DX=5.01\n##NTUPLES=INFRARED SPECTRUM\n##SYMBOL=X, Y, N\n##VAR_DIM=40, 40, 3\n"
        "##UNITS=NANOMETERS, ABSORBANCE,\n##FIRST=1100, 0, 0\n##LAST=1178, 0, 2\n##FACTOR=1, 1E-4, 1\n"
        f"{pages}##END NTUPLES=INFRARED SPECTRUM\n##END=\n"
    ).encode()


def text(rows, delimiter=","):
    return "".join(delimiter.join(map(str, row)) + "\n" for row in rows).encode()


def table_rows(label="{:g}"):
    """The cells of a table with a row per sample."""
    header = ["sample", "set", "measured_at", "fat", *map(label.format, AXIS)]
    return [header] + [
        [f"s{index}", "train", f"2027-01-1{index + 3}T10:00:00Z", 1.5 + index, *values]
        for index, values in enumerate(SPECTRA.tolist())
    ]


def examples(format):
    """Files that hold SPECTRA, or the first of them, on AXIS."""
    if format == "spc":
        stored = [spc(SPECTRA, "i4", axis=axis) for axis in ("even", "stored", "own", "directory")]
        return [*stored, spc(SPECTRA[:1]), spc(SPECTRA, "i2"), spc(SPECTRA, order=">"), old_spc(SPECTRA)]
    if format == "jcamp":
        single = [jcamp(in_units(SPECTRA[0]), form) for form in ("AFFN", "PAC", "SQZ", "DIFDUP")]
        return [*single, linked_jcamp(SPECTRA), paged_jcamp(SPECTRA)]
    if format == "text":
        columns = text(zip(*table_rows(), strict=True), "\t")
        return [text(table_rows()), text(table_rows("X{:g}"), ";").replace(b".", b","), columns]
    return {
        "opus": [opus((4, SPECTRA[1]), (4, SPECTRA[0]), (5, SPECTRA[2])), opus((4, SPECTRA))],
        "omnic": [omnic(SPECTRA[:1]), omnic(SPECTRA)],
        "perkinelmer": [perkinelmer(SPECTRA[0])],
        "asd": [asd(SPECTRA[0]), asd(SPECTRA[0], 1000 + AXIS)],
        "foss": [foss(SPECTRA, [1.5, 0, 3.5])],
    }[format]
