"""The caching allocators that share a card with the heap."""

import sys

from lanemalloc import _native

is_enabled = True


def release_caches(device: int) -> None:
    """Has those that are in use give back their idle memory. `device` is current, and idle."""
    if not is_enabled:
        return
    torch = sys.modules.get("torch")
    if torch is not None and torch.cuda.is_initialized():
        torch.cuda.empty_cache()
    cupy = sys.modules.get("cupy")
    # A graph goes on using the temporaries that CuPy took back as it was captured.
    if cupy is not None and not _native.has_used_graphs():
        # CuPy's allocator is a method of the pool in use, if there is one.
        pools = [
            cupy.get_default_memory_pool(),
            getattr(cupy.cuda.get_allocator(), "__self__", None),
        ]
        for pool in pools:
            if hasattr(pool, "free_all_blocks"):
                pool.free_all_blocks()
