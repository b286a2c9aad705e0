"""Ctrl+C at the moments where a pool of workers could make noise. Each case needs a new interpreter."""

import os
import subprocess
import sys
import textwrap

import pytest

START = """
import math, signal, time
import joblib._parallel_backends
from assayd_trainer.auto import interrupts
from assayd_trainer.auto.workers import open_workers

joblib._parallel_backends.cpu_count = lambda: 2  # on one core there would be no processes
signal.signal(signal.SIGINT, signal.default_int_handler)  # a background job inherits it as ignored
"""


def run(program):
    done = subprocess.run(
        [sys.executable, "-c", START + textwrap.dedent(program)], capture_output=True, text=True, check=False
    )
    return done.stdout.strip(), done.stderr


@pytest.mark.skipif(os.name == "nt", reason="needs signal masks")
def test_workers_are_deaf_to_ctrl_c_from_their_start():
    assert run("""
        def hearing():
            blocked = signal.SIGINT in signal.pthread_sigmask(signal.SIG_BLOCK, [])
            return blocked, signal.getsignal(signal.SIGINT) is signal.SIG_IGN

        with open_workers(None, math.inf) as workers:
            print(set(workers.run(hearing, [[()] * 8], math.inf, lambda _: None)[0]), hearing())
    """) == ("{(True, True)} (False, False)", "")


def test_ctrl_c_lets_begun_jobs_finish_and_begins_no_more(tmp_path):
    assert run(f"""
        def job(number):
            with open({str(tmp_path)!r} + f"/{{number}}", "w") as file:
                time.sleep(0.1)
                file.write("whole")

        def progress(doing):
            if doing != "stopping":
                signal.raise_signal(signal.SIGINT)

        try:
            with open_workers(None, math.inf) as workers:
                workers.run(job, [[(number,) for number in range(500)]], math.inf, progress)
        except KeyboardInterrupt:
            print("interrupted")
    """) == ("interrupted", "")
    written = [path.read_text() for path in tmp_path.iterdir()]
    assert set(written) == {"whole"} and len(written) < 500


def test_a_second_ctrl_c_does_not_wait():
    assert run("""
        try:
            with interrupts.put_off():
                for press in "first", "second":
                    signal.raise_signal(signal.SIGINT)
                    print("went on after the", press)
        except KeyboardInterrupt:
            print("interrupted")
    """) == ("went on after the first\ninterrupted", "")
