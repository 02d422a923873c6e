# shellcheck shell=bash
# The Debian and Ubuntu packages that the project needs, and their installation.

# usage: install_missing PACKAGE:PROOF...
# PROOF is a command, header, library or path that shows the package is there, whatever put it there.
install_missing() {
  local need missing=() as_root=()
  for need in "$@"; do
    is_present "${need#*:}" || missing+=("${need%%:*}")
  done
  ((${#missing[@]} > 0)) || return 0

  ((EUID == 0)) || as_root=(sudo)
  echo "Missing packages: ${missing[*]}" >&2
  if command -v apt-get >/dev/null && "${as_root[@]}" true 2>/dev/null; then
    echo "Installing them with apt" >&2
    # One unreachable source fails the update, though the others may have all that is needed.
    ${has_package_lists:-false} || "${as_root[@]}" apt-get update -qq || true
    has_package_lists=true
    "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes \
      --no-install-recommends --option "APT::Get::Remove=${MAY_REMOVE_PACKAGES:-false}" \
      "${missing[@]}" >/dev/null && return 0
  fi
  echo "Install them, or what your system calls them, and run this again." >&2
  return 1
}

is_present() {
  case $1 in
    /*) [[ -f $1 ]] ;;
    *.h | *.hpp) is_under_prefix "include/$1" ;;
    *.a | *.so) is_under_prefix {lib,lib64,"lib/$(uname -m)-linux-gnu"}/"$1" ;;
    *) command -v "$1" >/dev/null ;;
  esac
}

# Whether one of these paths is under a prefix that the build searches.
is_under_prefix() {
  local path prefix prefixes
  IFS=: read -ra prefixes <<<"${CMAKE_PREFIX_PATH:-}:${CONDA_PREFIX:-}:/usr/local:/usr"
  for prefix in "${prefixes[@]}"; do
    for path in "$@"; do
      [[ -n $prefix && -f $prefix/$path ]] && return 0
    done
  done
  return 1
}

# What the library, the command and the demo are built with. environment.yml has conda's names.
install_build_packages() {
  local compiler=${CXX:-g++}
  install_missing "g++:${compiler%% *}" cmake:cmake ninja-build:ninja libcli11-dev:CLI/CLI.hpp \
    libfmt-dev:fmt/format.h nlohmann-json3-dev:nlohmann/json.hpp libzstd-dev:libzstd.a \
    liblz4-dev:liblz4.a libxxhash-dev:xxhash.h && return 0
  echo "Without root, conda has all but g++: conda env create -f environment.yml &&" \
    "conda activate lanemalloc" >&2
  return 1
}

# What every build that has the tests needs as well.
install_test_packages() {
  install_missing pkg-config:pkg-config git:git python3:python3 libgtest-dev:gtest/gtest.h \
    libgmock-dev:gmock/gmock.h libboost-context-dev:libboost_context.so
}

# What the command embeds for `lanemalloc report --html`.
install_html_packages() {
  install_missing libjs-dygraphs:/usr/share/javascript/dygraphs/dygraph.min.js
}

# What tests/tools/report opens that page in.
install_browser_packages() {
  install_missing chromium:chromium
}

# What `lanemalloc cc` runs.
install_cc_packages() {
  install_missing clang-22:clang-22 llvm-22:llvm-link-22 lld-22:ld.lld-22
}

# Debian has OpenMP's runtime for GPUs only for clang 19, and one libomp-*-dev displaces another.
install_openmp_packages() {
  install_missing clang-19:clang++-19 clang-tools-19:/usr/lib/llvm-19/bin/clang-linker-wrapper \
    libomp-19-dev:/usr/lib/llvm-19/lib/libomptarget.devicertl.a lld-19:ld.lld-19 \
    gcc-offload-nvptx:nvptx-none-as gfortran:gfortran
}

# What `lanemalloc mlir` is built with, runs, and is tested with.
install_mlir_packages() {
  install_missing libmlir-22-dev:/usr/lib/llvm-22/include/mlir/Pass/Pass.h \
    llvm-22-dev:/usr/lib/llvm-22/include/llvm/ADT/StringRef.h \
    mlir-22-tools:mlir-opt-22 llvm-22-tools:FileCheck-22
}

# What tests/integrations/relink/fuzz is built with.
install_fuzzer_packages() {
  install_missing clang-22:clang++-22 \
    libclang-rt-22-dev:/usr/lib/llvm-22/lib/clang/22/include/sanitizer/tsan_interface.h
}

# From PyPI, into an environment beside the builds. A wheel for the stable ABI takes Python 3.12.
install_python_packages() {
  local prefix=${BUILD_ROOT:-build}/python python=${BUILD_ROOT:-build}/python3.12/bin/python wanted
  wanted=$(dirname "${BASH_SOURCE[0]}")/requirements.txt
  ! cmp -s "$wanted" "$prefix/requirements.txt" || return 0
  install_from_conda_forge python3.12 bin/python "the wheel is built for this machine's python3" \
    python=3.12 || return
  if [[ ! -x $python ]]; then
    python=python3
    install_missing python3-venv:/usr/share/doc/python3-venv/copyright \
      python3-dev:/usr/share/doc/python3-dev/copyright || return
  fi
  "$python" -m venv --clear "$prefix" &&
    "$prefix/bin/pip" install --quiet --disable-pip-version-check --requirement "$wanted" &&
    cp "$wanted" "$prefix"
}

install_lint_packages() {
  install_fuzzer_packages
  install_missing clang-format-22:clang-format-22 clang-tidy-22:clang-tidy-22 \
    libomp-19-dev:/usr/lib/llvm-19/lib/clang/19/include/omp.h \
    shellcheck:shellcheck jq:jq git:git
}

# What compiles and links HIP programs, for the drop-in and for tests/integrations/amd.
install_hip_packages() {
  install_missing clang-tools-22:clang-offload-bundler-22 libamdhip64-dev:hip/hip_runtime_api.h \
    "rocm-device-libs:/usr/lib/$(uname -m)-linux-gnu/amdgcn/bitcode/ockl.bc"
}

# usage: install_from_conda_forge DIRECTORY PROOF LOSS MICROMAMBA_ARGUMENT...
# Into a directory beside the builds. PROOF is a file there, and LOSS says what goes without them.
install_from_conda_forge() {
  local prefix=${BUILD_ROOT:-build}/$1
  [[ ! -f $prefix/$2 ]] || return 0
  if ! command -v micromamba >/dev/null; then
    echo "no micromamba: $3" >&2
    return 0
  fi
  micromamba create --quiet --yes --prefix "$(realpath -m "$prefix")" --channel conda-forge "${@:4}"
}

# ROCr's headers, for tests/driver/hsa. Debian 12's are older than its virtual memory calls.
install_hsa_packages() {
  install_missing lld-22:ld.lld-22 libamdhip64-dev:hip/hip_runtime_api.h
  install_from_conda_forge rocr include/hsa/hsa.h \
    "tests/driver/hsa is skipped unless ROCm 6.0 or later is installed" --no-deps rocr-runtime=6.3.3
}

# A second toolkit, for the tests that have cuda12 in their names.
install_cuda12_packages() {
  install_from_conda_forge cuda12 bin/nvcc "the build with CUDA 12 is skipped" \
    cuda-nvcc-impl=12.9 cuda-cudart-dev cuda-cudart-static cuda-cccl
}

# The oldest CUDA, CMake and g++ that the README names, for the test package.fetch-content.
install_oldest_packages() {
  install_missing g++-11:g++-11 &&
    install_from_conda_forge oldest bin/nvcc "nothing is built with CUDA 12.0 and CMake 3.22" \
      cuda-nvcc-impl=12.0 cuda-cudart-dev cuda-cudart-static cuda-cccl cmake=3.22
}
