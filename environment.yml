# What `./dev demo` and `./dev install` need besides g++ and nvcc, for a machine without root.
name: lanemalloc
channels:
  - conda-forge
dependencies:
  - cli11
  - cmake>=3.22
  - fmt
  - lz4-c
  - lz4-c-static
  - ninja
  - nlohmann_json
  - xxhash
  - zstd
  - zstd-static
