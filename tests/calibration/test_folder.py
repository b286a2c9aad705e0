import hashlib
import json
import os
import pickle
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from assayd import AssaydError, load
from assayd.calibration import Calibration, folder, write_calibration
from assayd.calibration.folder import require_replaceable
from assayd.calibration.models.linear import Linear
from assayd_trainer import simulator
from tests.support import simulated_calibration

SPECTRA = simulator.standards(5, seed=9)[0]


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    path = tmp_path_factory.mktemp("original") / "ions"
    simulated_calibration(path)
    return path


@pytest.fixture
def copy(original, tmp_path):
    return Path(shutil.copytree(original, tmp_path / "ions"))


def edit_manifest(path, change):
    manifest = json.loads((path / "calibration.json").read_text())
    change(manifest)
    (path / "calibration.json").write_text(json.dumps(manifest))


def sign(path, name):
    checksum = hashlib.sha256((path / name).read_bytes()).hexdigest()
    edit_manifest(path, lambda manifest: manifest["checksums"].update({name: checksum}))


def refusal(path):
    with pytest.raises(AssaydError) as caught:
        load(path)
    assert str(path) in str(caught.value)
    return caught.value


def changed(calibration, **fields):
    return Calibration(replace(calibration.definition, **fields), calibration.rows)


@pytest.mark.parametrize("model", ["pls", "lwpls"])
def test_a_calibration_comes_back_with_its_id_answers_and_rows(model, tmp_path):
    written = simulated_calibration(tmp_path / "first", model)
    write_calibration(load(tmp_path / "first"), tmp_path / "second")
    read = load(tmp_path / "second")
    assert (read.id, read.rows.ids) == (written.id, written.rows.ids)
    np.testing.assert_allclose(read.evaluate(SPECTRA)[0], written.evaluate(SPECTRA)[0], rtol=1e-9)
    np.testing.assert_array_equal(read.rows.spectra, written.rows.spectra)
    np.testing.assert_array_equal(read.rows.residuals, written.rows.residuals)


def test_the_id_ignores_dates_metrics_and_the_report(original, tmp_path):
    first = load(original)
    second = Calibration(first.definition, first.rows, {"Co": {}}, {"created_at": "1999-01-01T00:00:00Z"})
    write_calibration(second, tmp_path / "again", {"report.html": "<p>other</p>"})
    (tmp_path / "again" / "report.html").unlink()
    assert load(tmp_path / "again").id == first.id


def test_the_id_follows_a_bias_a_limit_and_a_coefficient(original):
    first = load(original)
    (member,), targets = first.definition.members, first.targets
    model = Linear(np.nextafter(member.model.coefficients, 1), member.model.intercepts)
    others = [
        changed(first, targets=(targets[0].corrected(1, 1e-9), *targets[1:])),
        changed(first, raw_limits=replace(first.definition.raw_limits, plateau=99)),
        changed(first, members=(replace(member, model=model),)),
    ]
    assert len({first.id, *(other.id for other in others)}) == 4


def test_a_whole_number_in_a_float_field_keeps_its_id_when_written_again(original, tmp_path):
    first = load(original)
    whole = changed(first, members=(replace(first.definition.members[0], weight=1),))
    write_calibration(whole, tmp_path / "once")
    write_calibration(load(tmp_path / "once"), tmp_path / "twice")
    assert load(tmp_path / "twice").id == whole.id


@pytest.mark.parametrize("name", ["arrays.npz", "rows.npz", "coefficients.csv"])
@pytest.mark.parametrize("harm", ["flip", "cut", "remove"])
def test_a_damaged_file_is_refused_by_name(copy, name, harm):
    content = bytearray((copy / name).read_bytes())
    content[len(content) // 2] ^= 1
    (copy / name).write_bytes(content if harm == "flip" else content[:100])
    if harm == "remove":
        (copy / name).unlink()
    error = refusal(copy)
    assert error.code == "calibration_damaged" and name in str(error)


@pytest.mark.parametrize(
    "content", [b"", b"[]", b"{}", b'{"format_version": "1"}', b"\xff\0", b"[" * 100_000], ids=range(6)
)
def test_a_manifest_that_makes_no_sense_is_refused(copy, content):
    (copy / "calibration.json").write_bytes(content)
    assert "calibration.json" in str(refusal(copy))


def test_an_edited_limit_is_refused(copy):
    edit_manifest(copy, lambda manifest: manifest["definition"]["targets"][0].update(half_width=1e-6))
    assert "does not match its id" in str(refusal(copy))


def test_other_arrays_cannot_pass_under_the_same_id(copy):
    arrays = dict(np.load(copy / "arrays.npz"))
    domain = json.loads((copy / "calibration.json").read_text())["definition"]["members"][0]["domain"]
    arrays[domain["deviations"]["array"]] *= 10
    np.savez(copy / "arrays.npz", **arrays)
    sign(copy, "arrays.npz")
    assert "does not match its id" in str(refusal(copy))


def test_a_newer_format_is_refused_before_anything_else_is_read(copy):
    (copy / "calibration.json").write_text('{"format_version": 2}')
    error = refusal(copy)
    assert error.code == "calibration_newer" and "Upgrade" in str(error)


def test_a_missing_or_empty_folder_is_no_calibration(tmp_path):
    assert refusal(tmp_path).code == refusal(tmp_path / "none").code == "calibration_missing"


@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(place=st.floats(0, 1, exclude_max=True), byte=st.sampled_from(b'019-e."}],x \0'))
def test_a_changed_byte_in_the_manifest_is_refused_or_changes_no_result(original, place, byte):
    scratch = Path(shutil.copytree(original, original.with_name("scratch"), dirs_exist_ok=True))
    content = bytearray((scratch / "calibration.json").read_bytes())
    content[int(place * len(content))] = byte
    (scratch / "calibration.json").write_bytes(content)
    try:
        results = load(scratch).predict_many(SPECTRA)
    except AssaydError as error:
        assert str(scratch) in str(error)
    else:
        assert results == load(original).predict_many(SPECTRA)


def test_stored_answers_catch_arithmetic_that_has_changed(original, monkeypatch):
    bind = Linear.bind
    monkeypatch.setattr(Linear, "bind", lambda model: lambda spectra: 1.001 * bind(model)(spectra))
    assert "no longer give the answers" in str(refusal(original))


class Marker:
    """Makes a folder when it is unpickled."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return os.mkdir, (str(self.path),)


@pytest.mark.parametrize("form", ["array", "file"])
def test_nothing_is_unpickled(copy, tmp_path, form):
    marker = Marker(tmp_path / "unpickled")
    if form == "array":
        np.savez(copy / "arrays.npz", marker=np.array([marker]))
    else:
        (copy / "arrays.npz").write_bytes(pickle.dumps(marker))
    sign(copy, "arrays.npz")
    assert "arrays.npz" in str(refusal(copy))
    assert not marker.path.exists()


@pytest.mark.parametrize("limit", ["MAX_FILE_BYTES", "MAX_MANIFEST_BYTES"])
def test_a_file_past_its_size_limit_is_refused(original, monkeypatch, limit):
    monkeypatch.setattr(folder, limit, 1000)
    assert refusal(original).code == "too_large"


def test_an_archive_that_unpacks_past_the_limit_is_refused(copy, monkeypatch):
    monkeypatch.setattr(folder, "MAX_FILE_BYTES", 2**20)
    with zipfile.ZipFile(copy / "arrays.npz", "a", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("zeros.npy", bytes(2**21))
    sign(copy, "arrays.npz")
    assert "unpacks to more than 1 MiB" in str(refusal(copy))


def test_rows_that_were_damaged_after_loading_are_refused(copy):
    calibration = load(copy)
    (copy / "rows.npz").write_bytes(b"")
    with pytest.raises(AssaydError, match=r"rows\.npz"):
        _ = calibration.rows


def test_a_calibration_replaces_an_earlier_one_and_leaves_nothing_beside(copy):
    newer = simulated_calibration(copy, "lwpls")
    assert load(copy).id == newer.id
    assert not (copy / "coefficients.csv").exists()
    assert list(copy.parent.iterdir()) == [copy]


@pytest.mark.parametrize("failing", ["write", "rename", "load"])
def test_a_failed_write_keeps_the_earlier_calibration(copy, monkeypatch, failing):
    earlier, rename = load(copy), Path.rename
    width = np.nan if failing == "load" else 1.0
    newer = changed(earlier, targets=tuple(replace(target, half_width=width) for target in earlier.targets))

    def full(*_, **__):
        assert load(copy).id == earlier.id  # the place is untouched while the draft is written
        raise OSError(28, "No space left on device")

    def refuse_drafts(path, place):
        if path.suffix == ".new":
            raise PermissionError(13, "Permission denied")
        return rename(path, place)

    if failing == "write":
        monkeypatch.setattr(Path, "write_bytes", full)
    elif failing == "rename":
        monkeypatch.setattr(Path, "rename", refuse_drafts)
    with pytest.raises((OSError, AssaydError)):
        write_calibration(newer, copy)
    assert load(copy).id == earlier.id
    assert list(copy.parent.iterdir()) == [copy]


def test_a_folder_with_someone_elses_file_is_never_replaced(copy):
    (copy / "notes.txt").write_text("mine")
    with pytest.raises(AssaydError, match=r"notes\.txt"):
        write_calibration(load(copy), copy)
    assert (copy / "notes.txt").read_text() == "mine"


def test_a_place_below_a_file_is_refused_before_any_work(tmp_path):
    (tmp_path / "file").touch()
    with pytest.raises(AssaydError, match="file is no writable folder"):
        require_replaceable(tmp_path / "file" / "deep" / "c")
