"""A program's side of the fake driver, whose device memory is the host's."""

import ctypes
import os
import sys
import types
from ctypes import byref, c_size_t, c_void_p
from pathlib import Path

import numpy as np

MIB = 1 << 20


class Card:
    def __init__(self, total_mib=1024):
        self.control = ctypes.CDLL(os.environ["FAKE_CARD"])
        self.control.used_bytes.restype = c_size_t
        self.control.power_on(c_size_t(total_mib * MIB))
        self.control.enter_primary_context(0)
        self.images = []

    def status_of(self, name, *arguments):
        """It looks the function up anew, as PyTorch does."""
        return getattr(ctypes.CDLL("libcuda.so.1"), name)(*arguments)

    def call(self, name, *arguments):
        assert self.status_of(name, *arguments) == 0, name

    def load(self, sample="cuda13.cubin"):
        self.images.append((Path(os.environ["SAMPLES"]) / sample).read_bytes())
        module = c_void_p()
        self.call("cuModuleLoadData", byref(module), self.images[-1])
        return module

    def launch(self, module, name, *words):
        kernel = c_void_p()
        self.call("cuModuleGetFunction", byref(kernel), module, name.encode())
        values = [c_size_t(each) for each in words]
        arguments = (c_void_p * len(values))(*map(ctypes.addressof, values))
        self.call("cuLaunchKernel", kernel, 1, 1, 1, 1, 1, 1, 0, None, arguments, None)

    def take(self, module, count, size):
        blocks = self.array([0] * count, np.uint64)
        self.launch(module, "take", module.value, blocks.data.ctypes.data, count, size)
        return blocks

    def wait(self):
        self.call("cuStreamSynchronize", c_void_p(1))

    def allocate(self, size):
        address = c_size_t()
        status = self.status_of("cuMemAlloc_v2", byref(address), c_size_t(size))
        return address.value if status == 0 else None

    def array(self, values, dtype):
        address = self.allocate(8 * len(values) + 8)
        array = DeviceArray(host_view(address, len(values), dtype))
        array.data[:] = values
        return array

    def add_torch(self):
        """Returns its cache, a list of addresses."""
        cache = []

        def empty_cache():
            cuda.releases += 1
            while cache:
                self.call("cuMemFree_v2", c_size_t(cache.pop()))

        cuda = types.SimpleNamespace(
            is_initialized=lambda: True, empty_cache=empty_cache, releases=0
        )
        sys.modules["torch"] = types.SimpleNamespace(cuda=cuda)
        return cache


class DeviceArray:
    def __init__(self, data):
        self.data = data

    @property
    def __cuda_array_interface__(self):
        return self.data.__array_interface__ | {"stream": 1}


def host_view(address, count, dtype):
    memory = (ctypes.c_char * (count * np.dtype(dtype).itemsize)).from_address(int(address))
    return np.frombuffer(memory, dtype)
