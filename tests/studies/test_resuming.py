import errno
import gc
import os
import shutil
import signal
import sys

import jax
import numpy as np
import pytest

import nsbjax as nsb
from nsbjax.compiler.threads import CpuKernel
from nsbjax.simulation import engines, footprint
from nsbjax.studies.execution import local
from tests.studies.support import (
    CALLBACK,
    STUDY,
    TUNED,
    assert_same_numbers,
    edit,
    python,
    run,
    write_study,
)

ALL_EPISODES = 40 + 5 * 12 + 40


def computed(results):
    return results.attrs["episodes_computed"]


def test_only_what_is_new_is_computed(study, unbroken):
    assert computed(run(study, seeds=21)) == 21
    assert computed(run(study)) == 19
    write_study(study.parent, STUDY + TUNED)
    assert computed(run(study)) == 5 * 12 + 40
    edit(study.parent / "toys.py", "class Fixed", "class Unused: ...\n\n# A remark.\nclass Fixed")
    again = run(study)
    assert computed(again) == 0
    assert_same_numbers(again, unbroken)
    assert not (study.parent / "out" / "earlier").exists()


def test_chunks_that_were_stored_without_a_running_time_are_used(study):
    before = run(study)
    for path in study.parent.glob("out/chunks/*/*.npz"):
        with np.load(path) as chunk:
            released = {name: chunk[name] for name in ("regret", "seconds")}
        np.savez(path, **released)
    again = run(study)
    assert computed(again) == 0
    assert_same_numbers(again, before)
    assert not (study.parent / "out/tables/times.csv").exists()


def test_on_scan_more_seeds_give_the_bits_of_one_run(tmp_path, no_figures):
    study = nsb.Study(
        engine="scan", horizon=300, scenarios=[{"use": "abrupt", "arms": 3}], learners=["StaticUCB"]
    )
    study.resized(seeds=5).run(tmp_path / "grown", quiet=True)
    grown = study.resized(seeds=70).run(tmp_path / "grown", quiet=True)
    assert computed(grown) == 65
    assert_same_numbers(grown, study.resized(seeds=70).run(tmp_path / "whole", quiet=True))


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("study.toml", "at = 0.25", "at = 0.0"),
        ("study.toml", ':Target"', ':Target"\ncentre = 0.75'),
        (
            "toys.py",
            "self.at * (1 + self.doubled) + self.shift",
            "self.shift * (1 + self.doubled) + self.shift",
        ),
        ("helper.py", "return x", "return 0*x"),
    ],
)
def test_a_change_never_reuses_stale_chunks_nor_loses_old_results(study, file, old, new):
    before = run(study)
    edit(study.parent / file, old, new)
    np.testing.assert_allclose(run(study).regret, 4 * before.regret, rtol=1e-5)
    assert nsb.load(study.parent / "out/earlier/results-1.nc").identical(before)


def test_a_change_to_a_large_array_in_the_code_is_seen(study):
    table = "import jax.numpy as jnp\nimport numpy as np\nTABLE = np.full(5000, 0.25, 'f4')\n"
    lookup = "wobble = lambda x: jnp.asarray(TABLE)[(100 * x).astype(int)]"
    (study.parent / "helper.py").write_text(table + lookup)
    before = run(study, seeds=2)
    edit(study.parent / "helper.py", "0.25", "0.0")
    np.testing.assert_allclose(run(study, seeds=2).regret, 4 * before.regret, rtol=1e-5)


def test_a_change_inside_a_callback_is_seen(study):
    (study.parent / "helper.py").write_text(CALLBACK)
    before = run(study, seeds=2)
    edit(study.parent / "helper.py", "+ 0.00", "- 0.25")
    np.testing.assert_allclose(run(study, seeds=2).regret, 4 * before.regret, rtol=1e-5)


def test_fewer_seeds_or_another_horizon_keep_the_earlier_results(study):
    whole, fewer = run(study), run(study, seeds=3)
    run(study, horizon=10)
    assert nsb.load(study.parent / "out/earlier/results-1.nc").identical(whole)
    assert nsb.load(study.parent / "out/earlier/results-2.nc").identical(fewer)
    assert nsb.Study.read(study).resized(horizon=10).default_folder.name == "study-T10"


def test_another_studys_results_are_not_replaced_unasked(study):
    before = run(study)
    other = write_study(study.parent, STUDY.replace("0.25", "0.1"), "other.toml")
    with pytest.raises(nsb.StudyError, match=r"another study, \.\./study\.toml.*--overwrite"):
        run(other)
    assert nsb.load(study.parent / "out").identical(before)
    assert not run(other, overwrite=True).regret.equals(before.regret)


@pytest.mark.parametrize("name", ["results.nc", "report.html", "tables/final-regret.tex"])
def test_files_that_are_not_ours_are_left_alone(study, name):
    theirs = study.parent / "out" / name
    theirs.parent.mkdir(parents=True)
    theirs.write_text("mine")
    with pytest.raises(nsb.StudyError, match="choose another --out"):
        run(study)
    assert theirs.read_text() == "mine"


def test_a_run_survives_interruption_a_full_disk_and_a_damaged_chunk(study, unbroken, monkeypatch):
    write_study(study.parent, STUDY + TUNED)

    def failing(function, after, error):
        calls = iter(range(after))

        def wrapped(*arguments):
            if next(calls, None) is None:
                raise error
            return function(*arguments)

        return wrapped

    full = OSError(errno.ENOSPC, "No space left on device")
    for owner, name, error in ((local, "compute_chunk", KeyboardInterrupt()), (os, "fsync", full)):
        with monkeypatch.context() as patch:
            patch.setattr(owner, name, failing(getattr(owner, name), 2, error))
            with pytest.raises(type(error)):
                run(study)
    chunks = sorted((study.parent / "out").glob("chunks/*/*"))
    assert [chunk.suffix for chunk in chunks] == [".npz"] * 4
    chunks[0].write_bytes(chunks[0].read_bytes()[:-30])
    resumed = run(study)
    assert 0 < computed(resumed) < ALL_EPISODES
    assert_same_numbers(resumed, unbroken)


@pytest.mark.parametrize("thresholds", [(500, 7, 9), (0, 10, 10)])
def test_even_a_failed_study_leaves_the_garbage_collector_as_it_was(thresholds):
    usual = gc.get_threshold()
    gc.set_threshold(*thresholds)
    try:
        ours = gc.get_threshold()
        with pytest.raises(nsb.StudyError):
            nsb.Study().run(quiet=True)
        assert gc.get_threshold() == ours
    finally:
        gc.set_threshold(*usual)


@pytest.mark.skipif(jax.default_backend() != "cpu", reason="a GPU's launch returns at once")
def test_an_interrupt_inside_a_kernel_is_still_an_interrupt(study, monkeypatch):
    def launch(*arguments):
        raise KeyboardInterrupt

    monkeypatch.setattr(CpuKernel, "launch", launch)
    with pytest.raises(KeyboardInterrupt):
        run(study)


@pytest.mark.parametrize(("room", "seeds"), [(0.1, {"seeds": 4}), (1, {})], ids=["labels", "end"])
def test_a_disk_that_fills_while_the_results_are_written_keeps_the_old_ones(study, room, seeds):
    resource = pytest.importorskip("resource")
    before, limits = run(study, seeds=4), resource.getrlimit(resource.RLIMIT_FSIZE)
    size = (study.parent / "out/results.nc").stat().st_size
    try:
        resource.setrlimit(resource.RLIMIT_FSIZE, (int(room * size), limits[1]))
        with pytest.raises(OSError, match="too large"):
            run(study, **seeds)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert nsb.load(study.parent / "out").identical(before)
    assert computed(run(study, **seeds)) == 0


def test_a_disk_without_room_is_noticed_before_the_work(study, monkeypatch):
    usage = shutil.disk_usage(study.parent)._replace(free=100)
    monkeypatch.setattr(shutil, "disk_usage", lambda path: usage)
    with pytest.raises(nsb.StudyError, match="MB free"):
        run(study)
    assert not (study.parent / "out" / "chunks").exists()


@pytest.mark.skipif(sys.platform == "win32", reason="needs SIGKILL")
@pytest.mark.slow
def test_a_process_killed_while_writing_leaves_a_run_that_resumes(study, unbroken):
    write_study(study.parent, STUDY + TUNED)
    script = (
        "import os, nsbjax\n"
        "calls = iter(range(4))\n"
        "os.fsync = lambda file: next(calls, None) is None and os.kill(os.getpid(), 9)\n"
        "nsbjax.Study.read('study.toml').run('out')"
    )
    process = python("-c", script, cwd=study.parent)
    output = process.communicate()[0]
    assert process.returncode == -signal.SIGKILL, output
    resumed = run(study)
    assert 0 < computed(resumed) < ALL_EPISODES
    assert_same_numbers(resumed, unbroken)


@pytest.mark.slow
def test_no_dialect_is_first_imported_by_a_thread_that_compiles(study):
    script = (
        "import sys, threading, nsbjax\n"
        "def report(event, given):\n"
        "    if event == 'import' and threading.current_thread() is not threading.main_thread():\n"
        "        print('imported', given[0])\n"
        "sys.addaudithook(report)\n"
        "nsbjax.Study.read('study.toml').run('out')"
    )
    process = python("-c", script, cwd=study.parent)
    output = process.communicate()[0]
    assert process.returncode == 0, output
    assert "imported jaxlib.mlir.dialects" not in output


def test_a_chunk_is_cut_where_the_process_has_less_room_than_the_budget(study, monkeypatch):
    file = write_study(study.parent, STUDY.replace("memory_gb = 3e-6", ""))
    whole = run(file, "whole")
    batches, in_batches = [], engines._in_batches
    monkeypatch.setattr(engines, "_in_batches", lambda *a: batches.append(a[-1]) or in_batches(*a))
    monkeypatch.setattr(footprint, "_SMALL", 0)
    monkeypatch.setattr(footprint, "free_bytes", lambda _: 5000)
    assert_same_numbers(run(file, "cut"), whole)
    assert batches
