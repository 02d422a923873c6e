"""Edit distances of many pairs of strings: a Numba kernel that makes an array for each.

Numba makes arrays in kernels only with NUMBA_CUDA_ENABLE_NRT=1 in the environment.
"""

import numpy as np
from numba import cuda
from numpy.typing import NDArray

import lanemalloc

lanemalloc.install()


@cuda.jit
def edit_distances(
    texts: NDArray[np.uint8], lengths: NDArray[np.int64], distances: NDArray[np.int32]
) -> None:
    pair = cuda.grid(1)
    if pair >= len(distances):
        return
    first, second = texts[pair, : lengths[pair]], texts[pair + 1, : lengths[pair + 1]]
    row = np.empty(len(second) + 1, np.int32)
    for column in range(len(row)):
        row[column] = column
    for letter in first:
        diagonal = row[0]
        row[0] += 1
        for column in range(1, len(row)):
            replaced = diagonal + (letter != second[column - 1])
            diagonal = row[column]
            row[column] = min(replaced, diagonal + 1, row[column - 1] + 1)
    distances[pair] = row[-1]


count = 500_000
random = np.random.default_rng(0)
texts = random.integers(ord("a"), ord("e"), (count + 1, 100), np.uint8)
lengths = random.integers(1, 100, count + 1)
for index, word in enumerate([b"kitten", b"sitting"]):
    texts[index, : len(word)], lengths[index] = list(word), len(word)

distances = cuda.device_array(count, np.int32)
edit_distances[(count + 255) // 256, 256](cuda.to_device(texts), cuda.to_device(lengths), distances)
print("from kitten to sitting:", distances.copy_to_host()[0], "edits")
