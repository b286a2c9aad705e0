from contextlib import closing
from types import SimpleNamespace

import pytest
from hypothesis import given
from hypothesis import strategies as st

from assayd.service.config import StreamSettings
from assayd.service.journal import Journal
from assayd.service.web.trend import summarize

STREAM = SimpleNamespace(name="line", settings=StreamSettings("line"), targets={})
point = st.tuples(st.integers(0, 3000), st.none() | st.integers(-(10**6), 10**6), st.integers(0, 1))


@pytest.fixture(scope="module")
def journal(tmp_path_factory):
    with closing(Journal(tmp_path_factory.mktemp("trend") / "journal.sqlite")) as made:
        yield made


@given(st.lists(point, max_size=60), st.integers(0, 1000), st.integers(0, 3000), st.integers(1, 250))
def test_each_bucket_has_the_extremes_and_worst_quality_of_its_span(journal, points, start, end, most):
    points = [(at, value, 2 if value is None else quality) for at, value, quality in points]
    with journal.transaction() as database:
        database.execute("DELETE FROM points")
        for position, (at, value, quality) in enumerate(points):
            database.execute(
                "INSERT INTO points VALUES ('line', 'fat', ?, ?, ?3, ?3 - 1, ?3 + 1, ?4)",
                (at, position, value, quality),
            )
        database.execute("INSERT INTO points VALUES ('line', 'ash', 500, 0, 1e9, 1e9, 1e9, 0)")
    trend = summarize(journal.archive, STREAM, "fat", start, end, most)

    groups = {}
    for each in sorted((each for each in points if start <= each[0] <= end), key=lambda each: each[0]):
        groups.setdefault((each[0] - trend.start) // trend.step, []).append(each)
    assert len(trend.buckets) == len(groups) <= most
    for bucket, group in zip(trend.buckets, groups.values(), strict=True):
        values = [value for _, value, _ in group if value is not None]
        assert (bucket.at, bucket.count) == (group[0][0], len(group))
        assert (bucket.least, bucket.most) == (min(values, default=None), max(values, default=None))
        assert not values or (bucket.low, bucket.high) == (min(values) - 1, max(values) + 1)
        assert bucket.quality == ("good", "uncertain", "bad")[max(quality for _, _, quality in group)]
    assert journal.archive.targets("line") == ["ash", "fat"][: 1 + bool(points)]
