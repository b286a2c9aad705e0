import logging

from assayd.service.logs import BURST, PERIOD_SECONDS, RateLimit, printable


def record(subject):
    return logging.LogRecord("assayd.stream", logging.WARNING, "stream.py", 1, "%s: bad", (subject,), None)


def test_a_repeated_fault_is_counted_and_silences_no_other_stream():
    now = 0.0
    limit = RateLimit(lambda: now)
    assert sum(limit.filter(record("a")) for _ in range(1000)) == BURST
    assert limit.filter(record("b"))
    now += PERIOD_SECONDS
    assert limit.filter(later := record("a"))
    assert f"{1000 - BURST} like it were left out" in later.getMessage()


def test_users_text_stays_on_its_line():
    assert printable("å\n<3>b\x1b[2J") == "å\\n<3>b\\x1b[2J"
