"""Writes a CUDA program of small random kernels that allocate in divergent code.

usage: generate.py FIRST_SEED COUNT OUTPUT.cu

A seed decides one kernel, in any version of Python. Every kernel is valid CUDA: each collective is
reached by all the threads that it names, and each block is freed once. steps.cuh has the steps that
kernels are made of, and runner.cuh launches them.
"""

import argparse
import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

T = TypeVar("T")
Lines = list[str]

BLOCK_THREADS = (32, 64, 128, 256, 256, 48, 100)
LARGEST_BYTES = (16, 16, 64, 64, 64, 400, 400, 3000, 70000)
C_FORMS = ("plain", "plain", "plain", "zeroed", "aligned")
SLOTS = ("a", "b")


@dataclass(frozen=True)
class Scope:
    """What a statement may do where it stands."""

    depth: int = 0
    repeats: int = 1  # the most times that a thread gets here
    jumps: tuple[str, ...] = ()  # statements that leave early and skip no collective
    slots: tuple[str, ...] = SLOTS

    def inner(self, times: int = 1, jumps: tuple[str, ...] = ()) -> "Scope":
        return replace(
            self, depth=self.depth + 1, repeats=self.repeats * times, jumps=self.jumps + jumps
        )


def braced(head: str, body: Lines, tail: str = "}") -> Lines:
    return [f"{head} {{".lstrip(), *(f"  {line}" for line in body), tail]


class Kernel:
    """One kernel, with the functions that only it calls."""

    def __init__(self, seed: int) -> None:
        self.seed = seed
        self.rng = random.Random(seed)
        self.functions: Lines = []
        self.names = 0
        self.sites_left = 0
        self.uses_shared_state = False

    # Of `random`, only this method is promised to give the same numbers in every version.
    def below(self, bound: int) -> int:
        return int(self.rng.random() * bound)

    def pick(self, choices: Sequence[T]) -> T:
        return choices[self.below(len(choices))]

    def name(self, stem: str) -> str:
        self.names += 1
        return f"{stem}_{self.seed}_{self.names}"

    def size(self, scope: Scope) -> str:
        largest = self.pick(LARGEST_BYTES if scope.repeats < 8 else LARGEST_BYTES[:-2])
        if largest > 4096:
            return f"t.chance(16) ? {largest} : 24"
        return self.pick((f"{largest}", f"t.size_up_to({largest})"))

    def condition(self) -> str:
        return self.pick(
            (
                f"t.chance({self.pick((2, 2, 3, 8))})",
                f"!t.chance({self.pick((4, 16))})",
                f"threadIdx.x % {self.pick((2, 3, 8, 32))} == 0",
                f"threadIdx.x % 32 < {1 + self.below(31)}",
            )
        )

    # Statements that any set of threads may run.

    def allocation(self, scope: Scope) -> Lines:
        self.sites_left -= 1
        size = self.size(scope)
        most = max(2, self.pick((6, 24, 60)) // scope.repeats)
        choices = [
            f"tree(t, {most});",
            f"tree(t, {most});",
            f"list(t, {most});",
            f"shapes(t, {min(most, 6)});",
            f"push_with_retry(t, shared, {self.below(1000)});",
            f"swap_under_lock(t, shared, {size});",
        ]
        if scope.slots:
            slot = self.pick(scope.slots)
            choices += [
                f"renew<form::{self.pick(C_FORMS)}>(t, {slot}, {size});",
                f"renew<form::{self.pick(C_FORMS)}>(t, {slot}, {size});",
                f"resize(t, {slot}, {size});",
            ]
        chosen = self.pick(choices)
        self.uses_shared_state |= "shared" in chosen
        return [chosen]

    def temporary(self, scope: Scope) -> Lines:
        self.sites_left -= 1
        form = self.pick((*C_FORMS, "array", "array"))
        held = f"const temporary<form::{form}> {self.name('held')}(t, {self.size(scope)});"
        return braced("", [held, *self.statements(scope.inner())])

    def branch(self, scope: Scope) -> Lines:
        taken = braced(f"if ({self.condition()})", self.statements(scope.inner()))
        if self.below(2):
            return taken
        return taken[:-1] + braced("} else", self.statements(scope.inner()))

    def loop(self, scope: Scope) -> Lines:
        times = max(2, self.pick((3, 8, 24)) // scope.repeats)
        turn = self.name("turn")
        head = f"for (unsigned {turn} = t.below({times + 1}); {turn} != 0; --{turn})"
        return braced(head, self.statements(scope.inner(times, ("break", "continue"))))

    def switch(self, scope: Scope) -> Lines:
        cases = 2 + self.below(3)
        body = []
        for case in range(cases):
            ending = self.pick(("break;", "break;", "[[fallthrough]];"))
            body += [*braced(f"case {case}:", self.statements(scope.inner())), ending]
        return braced(f"switch (t.below({cases + 1}))", [*body, "default:", "break;"])

    def call(self, scope: Scope) -> Lines:
        """A function that is not inlined: called by name, through a pointer, or by itself."""
        function = self.name("function")
        kind = self.pick(("direct", "pointer", "recursive"))
        levels = 3 if kind == "recursive" else 0
        inside = replace(scope.inner(levels + 1), jumps=("return",), slots=())
        body = self.statements(inside)
        if levels:
            body += [f"if (levels != 0 && !t.chance(4)) {function}(t, shared, levels - 1);"]
            body += self.statements(replace(inside, depth=inside.depth + 2))
        head = f"OUTLINE void {function}(thread& t, shared_state& shared, unsigned levels)"
        self.functions += [*braced(head, body), ""]
        callee = f"through_pointer(t, {function})" if kind == "pointer" else function
        return [f"{callee}(t, shared, {levels});"]

    def allocating(self, scope: Scope) -> Lines:
        """A statement that allocates somewhere within it."""
        makers: list[Callable[[Scope], Lines]] = [self.allocation] * (1 + scope.depth**2)
        makers += [self.temporary]
        if scope.depth < 3:
            makers += [self.branch, self.loop, self.loop, self.switch, self.call]
        return self.pick(makers)(scope)

    def filler(self, scope: Scope) -> Lines:
        """A statement that only pulls the lanes apart."""
        choices = [self.pick(("t.work(4);", "t.work(40);", "t.work(400);", "t.nap(3000);"))]
        choices += [f"if (t.chance({self.pick((3, 8))})) {jump};" for jump in scope.jumps]
        return [self.pick(choices)]

    def statements(self, scope: Scope) -> Lines:
        lines = self.filler(scope) if self.below(2) else []
        if self.sites_left > 0:
            lines += self.allocating(scope)
        return lines + (self.filler(scope) if self.below(2) or not lines else [])

    # Statements that every thread of the block runs.

    def collective(self) -> Lines:
        salt = self.below(1000)
        return [
            self.pick(
                (
                    f"all.shuffle(t, {salt});",
                    f"all.shuffle(t, {salt});",
                    f"all.vote(t, {salt});",
                    f"all.pass_on(t, {self.pick(SLOTS)});",
                    "__syncwarp(all.mask());",
                    "__syncthreads();",
                    f"count_in_block(t, {salt});",
                    f"pass_on_in_block(t, shared, {self.pick(SLOTS)});",
                )
            )
        ]

    def phase(self) -> Lines:
        self.sites_left = self.pick((1, 1, 2))
        kind = self.pick(("plain", "plain", "rounds", "parts"))
        if kind == "plain":
            return self.statements(Scope()) + self.collective()
        if kind == "rounds":
            body = self.statements(Scope(repeats=3)) + self.collective()
            return braced("for (int round = 0; round < 3; ++round)", body)
        # Two parts of a warp, each with collectives of its own, at the same instructions.
        part = f"const some_lanes part = all.split({self.condition()});"
        ending = self.pick(("part.shuffle(t, 1);", "part.vote(t, 2);", "part.pass_on(t, a);"))
        return braced("", [part, *self.statements(Scope()), ending]) + self.collective()

    def source(self) -> Lines:
        threads = self.pick(BLOCK_THREADS)
        body = self.collective() if self.below(2) else []
        for _ in range(1 + self.below(3)):
            body += self.phase()
        if self.uses_shared_state:
            body += ["empty(t, shared);"]
        if self.below(2):
            # Some threads leave the kernel while the rest of their warp frees.
            body += [
                "const bool leaves = a.words == nullptr && b.words == nullptr && t.chance(3);",
                "const some_lanes rest = all.split(leaves);",
                "if (leaves) return;",
                "release_both(t, a, b);",
                "rest.shuffle(t, 3);",
            ]
        else:
            body += ["release_both(t, a, b);", "all.shuffle(t, 4);"]
        start = [
            "__shared__ shared_state shared;",
            f"thread t({self.seed}, result, shared);",
            f"const whole_warp<{threads}> all;",
            "block a, b;",
        ]
        name = f"kernel_{self.seed}"
        head = f"__global__ void __launch_bounds__({threads}) {name}(outcome* result)"
        if self.below(2):
            head = f"__global__ void {name}(outcome* result)"
        entry = f"const entry listed_{self.seed}({self.seed}, {name}, {threads});"
        return [*self.functions, *braced(head, start + body), entry, ""]


def program(seeds: range) -> str:
    lines = ["// Made by generate.py.", '#include "runner.cuh"', "", "namespace generated {", ""]
    for seed in seeds:
        lines += Kernel(seed).source()
    return "\n".join([*lines, "}  // namespace generated", ""])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("first_seed", type=int)
    parser.add_argument("count", type=int)
    parser.add_argument("output", type=Path)
    given = parser.parse_args()
    given.output.write_text(program(range(given.first_seed, given.first_seed + given.count)))


if __name__ == "__main__":
    main()
