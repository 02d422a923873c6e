"""install() and the shared heap, on the fake driver."""

import os
import re
import sys
import threading
import time
import warnings
from ctypes import byref, c_void_p

import numpy as np
import pytest
from fake_card import MIB, Card, host_view
from processes import in_own_process, run_python

import lanemalloc


def installed(**options):
    card = Card()
    lanemalloc.install(**options)
    return card, card.load()


def releases():
    return sys.modules["torch"].cuda.releases


def test_an_error_crosses_from_the_heap_of_lanemalloc_run():
    code = "import test_shared_heap as tests; tests.fail_in_the_preloaded_heap()"
    command = ["lanemalloc", "run", "--", sys.executable, "-c", code]
    result = run_python(
        "-c",
        f"import os; os.execvp('lanemalloc', {command!r})",
        PYTHONPATH=os.environ["PYTHONPATH"] + ":cpu",
        LD_PRELOAD=os.environ["FAKE_CARD"],
    )
    assert (result.returncode, result.stderr) == (0, "")


def fail_in_the_preloaded_heap():
    card, module = installed()
    with pytest.raises(lanemalloc.Error, match="too small"):
        lanemalloc.device_heap().set_limit(1)
    rows = card.take(module, 2, 64)
    with pytest.raises(ValueError, match="cannot pack"):
        lanemalloc.pack(rows, card.array([1000, 1], np.int64), "i4")


@in_own_process
def test_serves_modules_that_are_loaded_afterwards():
    card, module = installed()
    lanemalloc.install()
    assert card.take(module, 200, MIB).data.all()
    assert lanemalloc.stats().live_blocks == 200
    lanemalloc.reset()
    assert lanemalloc.trim() >= 190 * MIB
    assert card.control.violation_count() == 0


@in_own_process
def test_makes_no_heap_until_one_is_needed():
    card = Card()
    lanemalloc.install(limit="1 GiB")
    card.load("idle.fatbin")
    assert card.control.used_bytes(0) == 0


@in_own_process
def test_names_a_module_that_came_first_once():
    card = Card()
    card.load("idle.fatbin")
    card.load("data120.cubin")
    with pytest.warns(lanemalloc.HeapWarning) as caught:
        lanemalloc.install()
        lanemalloc.install()
    (only,) = caught
    assert str(only.message).startswith("the module of idle, kernel allocates, and came before")


@in_own_process
def test_a_later_call_changes_only_what_it_names():
    installed(limit=64 * MIB, check=True)
    lanemalloc.install()
    assert lanemalloc.stats().limit_bytes == 64 * MIB
    lanemalloc.install(limit="25%", check=True)
    assert lanemalloc.stats().limit_bytes == lanemalloc.stats(1).limit_bytes == 256 * MIB


@in_own_process
def test_refuses_what_it_cannot_do_and_changes_nothing():
    card = Card()
    with pytest.raises(ValueError, match="bad value"):
        lanemalloc.install(limit="much")
    with pytest.raises(lanemalloc.Error, match="too small"):
        lanemalloc.install(limit=1000)
    os.environ["LANEMALLOC_RESERVE"] = "much"
    with pytest.raises(lanemalloc.Error, match="LANEMALLOC_RESERVE"):
        lanemalloc.install()
    del os.environ["LANEMALLOC_RESERVE"]
    lanemalloc.install()
    card.load()
    with pytest.raises(lanemalloc.Error, match="checks can be turned on only before"):
        lanemalloc.install(limit="64M", check=True)
    assert lanemalloc.stats().limit_bytes > 64 * MIB


@in_own_process
def test_each_kernel_that_runs_out_is_warned_of_by_the_wait_for_it():
    card, module = installed(limit="32 MiB")
    for _ in range(3):
        with pytest.warns(lanemalloc.OutOfMemoryWarning, match="limit is 32 MiB") as caught:
            card.take(module, 3, 64 * MIB)
            card.wait()
        # A pause between two failures divides the count.
        assert sum(int(re.search(r"(\d+) request", str(each.message))[1]) for each in caught) == 3
    card.take(module, 3, 64)
    card.wait()
    with pytest.raises(lanemalloc.OutOfMemoryWarning):
        card.take(module, 1, 64 * MIB)
        card.wait()


def test_the_same_warning_is_shown_again_and_the_last_is_not_lost_at_exit():
    code = """import fake_card, lanemalloc
card = fake_card.Card()
lanemalloc.install(limit="32M")
module = card.load()
for _ in range(3):
    card.take(module, 1, 1 << 30)
    card.wait()
card.take(module, 1, 1 << 30)
"""
    path = os.environ["PYTHONPATH"] + ":cpu"
    assert run_python("-c", code, PYTHONPATH=path).stderr.count("OutOfMemoryWarning") == 4


@in_own_process
def test_a_warning_is_lost_neither_to_a_failure_on_the_host_nor_to_a_finalizer():
    card, module = installed(limit="32 MiB")
    heap = lanemalloc.device_heap()
    with pytest.warns(lanemalloc.OutOfMemoryWarning) as caught:
        card.take(module, 1, 64 * MIB)
        with pytest.raises(MemoryError, match="limit is 32 MiB"):
            heap.malloc(64 * MIB)
    assert len(caught) == 1

    results = heap.pack(card.take(module, 1, 16), card.array([1], "i4"), "i4")
    with pytest.raises(lanemalloc.OutOfMemoryWarning):
        card.take(module, 1, 64 * MIB)
        del results
        heap.blocks()


@in_own_process
def test_packs_and_views_device_arrays():
    card, module = installed()
    pointers = card.take(module, 3, 16)
    for index, each in enumerate(pointers.data):
        host_view(each, 4, "i4")[:] = index
    view = lanemalloc.view(pointers.data[2], (2, 2), "i4")
    assert view.__cuda_array_interface__["data"] == (pointers.data[2], False)
    assert view.__dlpack_device__() == (2, 0)
    with pytest.raises(TypeError, match="on a GPU"):
        np.asarray(view)

    lengths = card.array([4, 0, 1], np.int32)
    with pytest.raises(ValueError, match="pointers is on the CPU, but the heap is on GPU 0"):
        lanemalloc.pack(pointers.data, lengths, "i4")
    with pytest.raises(ValueError, match="contiguous"):
        lanemalloc.pack(pointers, type(lengths)(lengths.data[::-1]), "i4")
    offsets, values = lanemalloc.pack(pointers, lengths, "i4")
    assert offsets.to_numpy().tolist() == [0, 4, 4, 5]
    assert values.to_numpy().tolist() == [0, 0, 0, 0, 2]
    assert lanemalloc.stats().live_blocks == 0
    assert card.control.violation_count() == 0


@in_own_process
def test_takes_its_own_arrays_by_dlpack():
    card, module = installed()
    table = lanemalloc.device_heap().malloc(16)
    host_view(table, 2, "u8")[:] = card.take(module, 2, 16).data
    offsets, _ = lanemalloc.pack(lanemalloc.view(table, 2, "u8"), card.array([1, 2], "i8"), "f8")
    assert offsets.to_numpy().tolist() == [0, 1, 3]
    lanemalloc.free(table)
    assert lanemalloc.stats().live_blocks == 0


@in_own_process
def test_an_idle_cache_and_the_heap_give_way_to_each_other():
    card, module = installed()
    cache = card.add_torch()
    for _ in range(3):
        cache.append(card.allocate(900 * MIB))
        assert cache[0] is not None
        assert card.take(module, 8, 100 * MIB).data.all()
        lanemalloc.reset()


@in_own_process
def test_a_heap_is_made_on_a_card_that_a_cache_has_filled():
    card = Card()
    lanemalloc.install()
    card.add_torch().append(card.allocate(1020 * MIB))
    assert card.take(card.load(), 1, 100 * MIB).data.all()


@in_own_process
def test_a_result_gets_the_memory_of_a_cache_and_of_the_heap():
    card, module = installed()
    cache = card.add_torch()
    pointers, lengths = card.take(module, 1, 300 * MIB), card.array([300 * MIB], "i8")
    lanemalloc.free(card.take(module, 1, 400 * MIB).data[0])
    cache.append(card.allocate(200 * MIB))
    assert len(lanemalloc.pack(pointers, lengths, "u1")[1]) == 300 * MIB


@in_own_process
def test_an_explicit_heap_gives_way_with_no_install():
    card = Card()
    heap = lanemalloc.Heap(0)
    heap.free(heap.malloc(800 * MIB))
    card.add_torch().append(card.allocate(900 * MIB))
    heap.malloc(800 * MIB)
    assert releases() == 1


@in_own_process
def test_a_cache_is_left_alone_unless_the_heap_may_need_it():
    card, module = installed()
    cache = card.add_torch()
    cache.append(card.allocate(50 * MIB))
    card.take(module, 1, 16)
    cache.append(card.allocate(600 * MIB))
    card.launch(card.load("idle.fatbin"), "idle")
    lanemalloc.stats()
    lanemalloc.install(empty_caches=False)
    card.take(module, 1, 16)
    lanemalloc.install(limit="100 MiB", empty_caches=True)
    card.take(module, 1, 16)
    assert releases() == 0


@in_own_process
def test_a_cache_is_not_emptied_while_a_kernel_waits_for_the_program():
    card, module = installed()
    card.add_torch().append(card.allocate(900 * MIB))
    card.control.set_busy(True)
    for _ in range(100):
        assert card.take(module, 1, 16).data.all()
    assert releases() == 0
    card.control.set_busy(False)
    while releases() == 0:
        card.take(module, 1, 16)


@in_own_process
def test_a_launch_does_not_wait_for_another_threads_release():
    card, module = installed()
    card.add_torch()
    card.allocate(900 * MIB)
    entered, done = threading.Event(), threading.Event()
    sys.modules["torch"].cuda.empty_cache = lambda: (entered.set(), done.wait())

    def launch():
        card.control.enter_primary_context(0)
        card.take(module, 1, 16)

    other = threading.Thread(target=launch)
    other.start()
    entered.wait()
    assert card.take(module, 1, 16).data.all()
    done.set()
    other.join()


@in_own_process
def test_nothing_waits_for_the_context_during_a_capture():
    card, module = installed()
    results = lanemalloc.pack(card.take(module, 1, 16), card.array([1], "i4"), "i4")
    card.add_torch().append(card.allocate(900 * MIB))
    card.control.set_busy(True)
    card.call("cuStreamBeginCapture_v2", None, 0)
    card.take(module, 1, 16)
    del results
    card.control.set_busy(False)
    card.take(module, 1, 16)
    assert releases() == 0
    card.call("cuStreamEndCapture", None, byref(c_void_p()))
    card.take(module, 1, 16)
    assert releases() == 1


@in_own_process
def test_a_reset_of_the_device_gives_a_new_heap():
    card, module = installed()
    heap = lanemalloc.device_heap()
    results = heap.pack(card.take(module, 2, 16), card.array([1, 1], "i4"), "i4", free=False)
    card.call("cuDevicePrimaryCtxReset_v2", 0)
    card.control.enter_primary_context(0)
    del results
    assert heap.stats().live_blocks == 0
    assert len(heap.pack(card.take(card.load(), 1, 16), card.array([2], "i4"), "i4")[1]) == 2


@in_own_process
def test_a_warning_comes_with_no_wait_too():
    card, module = installed(limit="32M")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        card.take(module, 1, 64 * MIB)
        while not caught:
            time.sleep(0.01)
    assert caught[0].category is lanemalloc.OutOfMemoryWarning
