import os
import threading

import pytest

from kgreason.progress import listen, note, progress
from kgreason.storage import atomic, cached, file_fingerprint, fingerprint, locked
from tests import children
from tests.children import Child, drafts, posix_only


def test_a_fingerprint_is_the_same_in_every_release_and_ignores_key_order():
    assert fingerprint("a", {"x": 1, "y": [2]}) == fingerprint("a", {"y": (2,), "x": 1}) == "e418fabe83fabb9d"
    assert len({fingerprint("ab", "c"), fingerprint("a", "bc"), fingerprint(1), fingerprint("1")}) == 4


@pytest.mark.parametrize("size", [10, 2**24])
def test_a_file_changed_in_place_gets_a_new_fingerprint_even_with_its_old_size_and_date(tmp_path, empty_home, size):
    path = tmp_path / "data"
    path.write_bytes(bytes(size))
    before, status = file_fingerprint(path), path.stat()
    with path.open("r+b") as file:
        file.write(b"!")
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert file_fingerprint(path) != before
    (tmp_path / "copy").write_bytes(bytes(size))
    assert file_fingerprint(tmp_path / "copy") == before


@pytest.mark.parametrize("stop", [ValueError, KeyboardInterrupt])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, stop):
    target = tmp_path / "file"
    target.write_text("old")
    with pytest.raises(stop), atomic(target) as draft:
        draft.write_text("ne")
        raise stop
    assert (target.read_text(), list(tmp_path.iterdir())) == ("old", [target])
    with atomic(target) as draft:
        draft.write_text("new")
        assert target.read_text() == "old"
    assert (target.read_text(), list(tmp_path.iterdir())) == ("new", [target])


def test_a_cache_entry_is_built_once_and_a_failed_build_is_not_one(empty_home):
    def fail(folder):
        (folder / "half").touch()
        raise ValueError

    with pytest.raises(ValueError):
        cached("things", "key", fail)
    folder = cached("things", "key", lambda folder: (folder / "whole").touch())
    assert cached("things", "key", fail) == folder and [path.name for path in folder.iterdir()] == ["whole"]


@posix_only
def test_processes_that_ask_at_once_share_one_whole_build(tmp_path):
    barrier, log = children.barrier(3), tmp_path / "log"
    askers = [Child(tmp_path, children.slow_build, "key", log, barrier) for _ in range(3)]
    assert [asker.wait().result for asker in askers] == [200] * 3
    assert log.read_text() == "built\n"


@posix_only
def test_killed_builds_hold_no_lock_and_their_litter_does_not_grow(tmp_path):
    for _ in range(2):
        assert (
            Child(tmp_path, children.cache_bytes, "key", 1, faults=[(children.die_before_renaming, "")]).wait().killed
        )
        assert len(drafts(tmp_path)) == 1
    assert Child(tmp_path, children.cache_bytes, "key", 7).wait().result == 7
    assert drafts(tmp_path) == []


@posix_only
def test_a_full_disk_leaves_no_cache_entry(tmp_path):
    starved = Child(tmp_path, children.cache_bytes, "key", 5000, faults=[(children.fill_disk, 1000)]).wait()
    assert isinstance(starved.result, OSError) and list((tmp_path / "cache" / "things").iterdir()) == []
    assert Child(tmp_path, children.cache_bytes, "key", 5000).wait().result == 5000


def test_waiting_for_a_lock_is_explained(empty_home, monkeypatch):
    events, told = [], threading.Event()
    monkeypatch.setattr("kgreason.storage.note", lambda message: (events.append(message), told.set()))

    def second():
        with locked("key", "Milking"):
            events.append("second")

    with locked("key", "Milking"):
        (thread := threading.Thread(target=second)).start()
        assert told.wait(60)
        events.append("first")
    thread.join()
    assert events == ["Milking: waiting for another process that is doing the same.", "first", "second"]


def test_a_listener_hears_its_own_thread_only_and_notes_go_to_standard_error(capsys):
    def work(label):
        with progress(label, 5) as advance:
            advance(2)
            advance(3)

    heard = []
    with listen(lambda *event: heard.append(event)):
        work("mine")
        (thread := threading.Thread(target=work, args=["other"])).start()
        thread.join()
    work("later")
    note("Done.")
    assert heard == [("mine", 0, 5), ("mine", 2, 5), ("mine", 5, 5)]
    assert capsys.readouterr() == ("", "Done.\n")
