"""Faults while files arrive: kills, stalled writers, bursts, and folders and files that cannot be read."""

import os
import shutil
import time
from contextlib import closing, contextmanager

import zmq

from assayd.service.journal import Archive
from assayd_trainer import simulator
from tests.service.faults.rig import scenario
from tests.service.harness import WINDOWS, two_columns
from tests.support import program


@scenario(5, 200)
def kills(rig, count):
    """{} kill -9s at random moments, while files are written, renamed in and appended to"""
    daemon = rig.on_files()
    table = daemon.incoming() / "table.csv"
    table.write_text(",".join(["sample", *map(str, simulator.AXIS)]) + "\n")

    def instrument():
        rig.write(1)
        name = f"{len(rig.made)}.csv"
        (draft := daemon.incoming() / "draft.tmp").write_bytes(rig.content(name))
        draft.rename(daemon.incoming() / name)
        with table.open("a") as file:
            file.write(",".join([name := f"row-{len(rig.made)}", *map(str, rig.spectrum(name))]) + "\n")
        time.sleep(0.03)

    subscriber = daemon.socket(zmq.SUB)
    subscriber.rcvhwm, subscriber.reconnect_ivl = 0, 10
    subscriber.subscribe("result/")
    subscriber.connect(daemon.publisher)
    with rig.meanwhile(instrument):
        for _ in range(count):
            daemon.launch() if rig.random.random() < 0.25 else daemon.start()
            time.sleep(rig.random.uniform(0, 0.6))
            daemon.kill()
    daemon.start()
    rig.wait()
    stored = {(each["sequence"], each["id"]) for each in daemon.results()}
    while subscriber.poll(0):
        published = zmq.utils.jsonapi.loads(subscriber.recv_multipart()[1])
        assert (published["sequence"], published["id"]) in stored
    return rig.audit()


@scenario(6, 200)
def stalls(rig, count):
    """{} writers that stall at a random byte, of which half die and half finish"""
    daemon = rig.on_files().start()
    files = []
    for number in range(count):
        content = rig.content(name := f"stalled-{number}.csv")
        cut = rig.random.randrange(len(content) - 40)
        files.append((name, (daemon.incoming() / name).open("wb", buffering=0), content[cut:]))
        files[-1][1].write(content[:cut])
    for _, file, _ in files:
        file.close()
    assert {each["quality"] for each in daemon.results(count)} == {"bad"}
    for name, _, rest in files[::2]:
        with (daemon.incoming() / name).open("ab") as file:
            file.write(rest)
    for name, _, _ in files[1::2]:
        del rig.made[name]
    return rig.audit(bad=count)


@scenario(600, 20_000)
def burst(rig, count):
    """A burst of {:,} files"""
    daemon = rig.on_files().start()
    contents = {(name := f"burst-{number}.csv"): rig.content(name) for number in range(count)}
    for name, content in contents.items():
        (daemon.incoming() / name).write_bytes(content)
    return rig.audit()


@scenario(1, 10)
def folder_comes_and_goes(rig, count):
    """The folder deleted, renamed, and back as a copy with new inodes as after a remount; {} times each"""
    daemon = rig.on_files().start()
    folder, away = daemon.incoming(), rig.folder / "away"
    for _ in range(count):
        rig.write(5)
        rig.wait()
        shutil.rmtree(folder)
        daemon.wait_for(lambda: folder not in rig.folder.iterdir())  # Windows keeps it while it is watched
        folder.mkdir()
        rig.write(5)
        rig.wait()
        folder.rename(away)
        assert daemon.wait_for_reason("folder")["quality"] == "bad"
        shutil.copytree(away, folder, copy_function=shutil.copyfile)
        shutil.rmtree(away)
        rig.write(5)
        daemon.wait_for_reason("folder", present=False)
    return rig.audit()


@scenario(2, 30)
def no_events(rig, count):
    """A share that gives no events, with {} dated subfolders"""
    daemon = rig.on_files(events=False).start()
    for day in range(count):
        (daemon.incoming() / "2027" / str(day)).mkdir(parents=True)
        rig.write(10, f"2027/{day}")
        rig.wait()
    return rig.audit()


@contextmanager
def _closed_to_others(path, content):
    if WINDOWS:
        import _winapi

        path.with_suffix(".tmp").write_bytes(content)
        delete_only, generic_read, open_existing = 4, 0x80000000, 3
        handle = _winapi.CreateFile(
            str(path.with_suffix(".tmp")), generic_read, delete_only, 0, open_existing, 0, 0
        )
        path.with_suffix(".tmp").rename(path)
        yield
        _winapi.CloseHandle(handle)
    else:
        with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0)) as file:
            file.write(content)
        yield
        path.chmod(0o644)


@scenario(1, 10)
def locked_files(rig, count):
    """{} files that cannot be opened for a while"""
    as_root = not WINDOWS and os.geteuid() == 0  # who would open anything
    prefix = [program("setpriv"), "--bounding-set=-dac_override,-dac_read_search"] if as_root else []
    daemon = rig.on_files().start(prefix=prefix)
    for number in range(count):
        name = f"locked-{number}.csv"
        with _closed_to_others(daemon.incoming() / name, rig.content(name)):
            daemon.wait_for_reason("file_locked")
            rig.write(3)
            rig.wait(bad=-1)
        daemon.wait_for_reason("file_locked", present=False)
    return rig.audit()


@scenario(1000, 200_000)
def old_files(rig, count):
    """{:,} old files in the folder, to be skipped, and a kill while they are being noted"""
    daemon = rig.on_files(existing="skip")
    content = two_columns(simulator.AXIS[::20], simulator.AXIS[::20])
    for number in range(count):
        (daemon.incoming() / f"old-{number}.csv").write_bytes(content)
    daemon.start()
    rig.write(20)
    rig.wait()
    daemon.kill()
    rig.write(20)
    daemon.start()
    rig.wait()
    with closing(Archive(daemon.state / "journal.sqlite")) as archive:
        noted = "SELECT count(*) FROM seen"
        daemon.wait_for(lambda: archive.query(noted)[0][0] == count + 40, "every file to be noted", 900)
    return rig.audit()
