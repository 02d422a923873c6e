"""Profiles, of a heap on the CPU and of the shared heap on the fake driver."""

import html

import pytest
from fake_card import MIB, Card
from processes import in_own_process

import lanemalloc


def total(profile, key):
    return sum(each[key] for each in profile.summary()["sites"])


def test_records_only_the_calls_within(tmp_path):
    heap = lanemalloc.Heap("cpu")
    earlier = [heap.malloc(64) for _ in range(5)]
    plain = heap.handle
    with heap.profile(tmp_path / "run.lmprof") as run:
        blocks = [heap.malloc(MIB) for _ in range(40)]
        for each in earlier + blocks[3:]:
            heap.free(each)
        heap.trim()
    heap.free(blocks[0])
    assert heap.handle == plain
    assert (total(run, "calls"), total(run, "bytes")) == (40, 40 * MIB)
    assert total(run, "live_bytes") == 3 * MIB
    assert "3 MiB" in str(run)
    assert heap.verify() == []


@pytest.mark.parametrize("check", [False, True])
def test_a_second_profile_starts_afresh_in_a_file_of_its_own(tmp_path, check):
    heap = lanemalloc.Heap("cpu", check=check)
    with heap.profile(tmp_path / "run.lmprof") as first:
        heap.free(heap.malloc(100))
    with pytest.warns(UserWarning, match="run.2.lmprof"), heap.profile(first.path) as second:
        heap.free(heap.malloc(100))
        heap.free(heap.malloc(100))
    assert (total(first, "calls"), total(second, "calls")) == (1, 2)


def test_an_exception_ends_it_and_a_notebook_shows_it(tmp_path):
    heap = lanemalloc.Heap("cpu")
    with pytest.raises(KeyError), heap.profile(tmp_path / '<b>"é.lmprof') as run:
        raise KeyError(heap.malloc(100))
    assert total(run, "calls") == 1
    assert run._repr_html_().count("<") == 2
    assert html.escape(run.html()) in run._repr_html_()


def test_misuse_is_refused_and_the_heap_goes_on(tmp_path):
    heap = lanemalloc.Heap("cpu")
    with pytest.raises(lanemalloc.Error, match=r"cannot write the profile to .*absent"):
        heap.profile(tmp_path / "absent" / "run.lmprof").__enter__()
    with pytest.raises(lanemalloc.Error, match="nothing has been recorded"):
        heap.profile(tmp_path / "unused").summary()
    with heap.profile(tmp_path / "outer") as outer:
        with pytest.raises(lanemalloc.Error, match="is being profiled"):
            heap.profile(tmp_path / "inner").__enter__()
        heap.malloc(100)
    assert total(outer, "calls") == 1
    assert [each.name for each in tmp_path.iterdir()] == ["outer"]


@in_own_process
def test_reaches_a_module_that_was_loaded_before():
    import tempfile

    card = Card()
    lanemalloc.install()
    module = card.load()
    card.take(module, 7, 64)
    used = card.control.used_bytes(0)
    with tempfile.TemporaryDirectory() as scratch:
        with lanemalloc.profile(f"{scratch}/run.lmprof") as run:
            card.take(module, 20, 64)
        assert total(run, "calls") == 20
    assert card.take(module, 7, 64).data.all()
    assert card.control.used_bytes(0) < used + 8 * MIB
    assert card.control.violation_count() == 0
