import json

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd.service import clock
from assayd.service.sources.message import decode_message
from assayd.spectra import Spectrum, Unreadable

FIELDS = ["id", "sequence", "values", "axis", "axis_unit", "kind", "grade", "measured_at", "dtype"]
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | st.text() | st.just("<f4"),
    lambda inner: st.lists(inner, max_size=4) | st.dictionaries(st.text(), inner, max_size=2),
    max_leaves=6,
)


def decoded(*payload, **header):
    return decode_message([json.dumps(header).encode(), *payload], clock.now() - 300_000)[0]


@given(st.dictionaries(st.sampled_from(FIELDS), ANY_JSON), st.lists(st.binary(max_size=16), max_size=2))
def test_any_header_gives_a_spectrum_or_a_cause(header, payload):
    entry = decoded(*payload, **header).entry
    assert isinstance(entry, Spectrum) or entry.message.endswith(".")


@given(st.lists(st.floats(width=32, allow_nan=False), min_size=1))
def test_json_and_both_binary_forms_give_the_same_values(values):
    for dtype in ("<f4", "<f8"):
        assert decoded(np.array(values, dtype).tobytes(), dtype=dtype).entry.values.tolist() == values
    if np.isfinite(values).all():
        assert decoded(values=values).entry.values.tolist() == values


def test_null_and_nan_are_bad_values_in_a_readable_message():
    assert np.isnan(decoded(values=[1, None, float("nan")]).entry.values).tolist() == [False, True, True]


def test_an_unreadable_message_keeps_its_id_and_number():
    arrival, number = decode_message([b'{"id": "s17", "sequence": 4, "values": "high"}'], 0)
    assert (type(arrival.entry), arrival.entry.id, number) == (Unreadable, "s17", 4)


@pytest.mark.parametrize(
    "stated", ["2021-01-02T10:15:00.120Z", "2021-01-02 11:15:00.12+01:00", 1609582500.12]
)
def test_a_spectrum_measured_long_ago_keeps_its_time_and_is_late(stated):
    arrival = decoded(values=[1], measured_at=stated)
    assert (clock.text(arrival.measured_at), arrival.late) == ("2021-01-02T10:15:00.120Z", True)
