"""The wheel, its command and its files, on a machine with no GPU."""

import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from processes import run_python

import lanemalloc


def output_of(*command, **options):
    return subprocess.run(command, capture_output=True, text=True, check=True, **options).stdout


def test_needs_no_library_beyond_those_of_manylinux():
    assert re.search(
        r'platform\s+tag:\s+"manylinux_',
        output_of(sys.executable, "-m", "auditwheel", "show", os.environ["WHEEL"]),
    )


@pytest.mark.skipif(sys.version_info < (3, 12), reason="the stable ABI is that of 3.12")
def test_one_wheel_serves_later_pythons():
    assert "-cp312-abi3-" in os.environ["WHEEL"]


def test_is_typed_and_its_stub_fits_the_module(tmp_path):
    (tmp_path / "user.py").write_text(
        "import lanemalloc\nsize: str = lanemalloc.stats().live_bytes\n"
    )
    assert (
        'has type "int"'
        in run_python("-m", "mypy", "--cache-dir", tmp_path, tmp_path / "user.py").stdout
    )
    stub = (Path(lanemalloc.__file__).parent / "_native.pyi").read_text()
    defined = {name for name in vars(lanemalloc._native) if not name.startswith("_")}
    assert set(re.findall(r"^(?:def |class )?(\w+)[:(]", stub, re.MULTILINE)) == defined


def test_install_says_why_there_is_no_gpu():
    for call in ("install()", "stats()"):
        result = run_python("-c", f"import lanemalloc; lanemalloc.{call}", CUDA_VISIBLE_DEVICES="")
        assert re.search(
            "lanemalloc.Error: there is no NVIDIA GPU .*: (no NVIDIA driver|cuInit)", result.stderr
        )


def test_the_default_heap_is_then_on_the_cpu():
    code = "import lanemalloc; print(lanemalloc.Heap().device)"
    assert run_python("-c", code, CUDA_VISIBLE_DEVICES="").stdout == "cpu\n"


def test_the_command_runs_a_program_with_its_own_status_and_signals():
    assert lanemalloc.__version__ in output_of("lanemalloc", "--version")
    command = ["lanemalloc", "run", "--", "sh", "-c"]
    assert subprocess.run([*command, "exit 7"], check=False).returncode == 7
    assert subprocess.run([*command, "kill -PIPE $$"], check=False).returncode == -signal.SIGPIPE


def test_the_flags_build_a_program(tmp_path):
    (tmp_path / "app.cu").write_text(
        "__global__ void take(int** row) { *row = new int[9]; }\nint main() {}\n"
    )
    flags = output_of("lanemalloc", "flags").split()
    assert any(lanemalloc.get_include() in flag for flag in flags)
    output_of("nvcc", "app.cu", *flags, cwd=tmp_path)
    output_of(tmp_path / "a.out")


def test_cmake_finds_the_package(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(app CXX)\n"
        "find_package(lanemalloc REQUIRED)\nadd_executable(app app.cpp)\n"
        "target_link_libraries(app PRIVATE lanemalloc::lanemalloc)\n"
    )
    (tmp_path / "app.cpp").write_text(
        "#include <lanemalloc/heap.hpp>\n"
        "int main() { return lanemalloc::heap().malloc(8) == nullptr; }\n"
    )
    output_of("cmake", "-B", "out", f"-Dlanemalloc_DIR={lanemalloc.get_cmake_dir()}", cwd=tmp_path)
    output_of("cmake", "--build", "out", cwd=tmp_path)
    output_of(tmp_path / "out" / "app")
