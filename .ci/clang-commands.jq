# Turns CMake's compile_commands.json into jobs for .ci/tidy. clang-tidy cannot read nvcc's flags.
# $ARGS.positional lists the sources, $root is the checkout, $cuda the toolkit or "", and $gcc
# the directory of GCC's own headers.

# The macros and include paths of a command, with the shell's quoting removed.
def preprocessor_flags:
  [scan("(?:\\\\.|\"(?:\\\\.|[^\"\\\\])*\"|[^ \"\\\\])+") | gsub("\\\\(?<kept>.)|\""; .kept // "")]
  | . as $words
  | [range(length) as $i | $words[$i]
     | if test("^-[DI]") then .
       elif test("^-isystem=") then "-isystem", ltrimstr("-isystem=")
       elif . == "-isystem" then ., $words[$i + 1]
       else empty end];

def language_flags:
  if endswith(".cu") then
    ["-xcuda", "-std=c++17", "--cuda-host-only", "--cuda-path=\($cuda)", "-nocudalib",
     "-Wno-unknown-cuda-version", "-isystem", "\($cuda)/include/cccl"]
  # Only `lanemalloc cc` compiles these, and against its own headers.
  elif test("/standalone/(runtime|programs)/|/examples/standalone") then
    ["--target=nvptx64-nvidia-cuda", "-march=sm_90", "-nostdlibinc", "-fno-builtin",
     "-fno-exceptions", "-isystem", "\($root)/integrations/standalone/include"]
    + if endswith(".c") then ["-xc"] else [] end
  # Only GCC has <openacc.h>.
  elif test("/openacc[a-z_]*[.]c$") then ["-xc", "-std=c11", "-fopenacc", "-idirafter", $gcc]
  # Only clang 19's <omp.h> is installed.
  elif test("/tests/integrations/openmp/|/openmp_[a-z]+[.]c$") then
    ["-fopenmp", "-idirafter", "/usr/lib/llvm-19/lib/clang/19/include"]
    + if endswith(".c") then ["-xc", "-std=c11"] else ["-std=c++17"] end
  elif endswith(".c") then ["-xc", "-std=c11"]
  # A host pass never sees the NVIDIA platform, so these sources are read as the GPU reads them.
  elif endswith("/freestanding/every_call.cpp") then
    ["--target=nvptx64-nvidia-cuda", "-march=sm_90", "-std=c++17", "-ffreestanding"]
  elif endswith("_amdgcn.cpp") then
    ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx942", "-nogpulib", "-std=c++17", "-ffreestanding"]
  else ["-std=c++20"] end;

# The analyzer's budget for a function is cut to a tenth: its default is spent inside libraries.
def analyzer_flags: ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=20000"];

def target: capture("CMakeFiles/(?<name>[^/]+)[.]dir/").name;

. as $built
| [$ARGS.positional[] as $file
   | [$built[] | select(.file == $file) | .command | {target: target, flags: preprocessor_flags}]
   | select($cuda != "" or length > 0)
   # A source that only a test compiles has no entry. One that is built several times is checked
   # once for each set of macros.
   | if . == [] then [{flags: ["-I\($root)/\("include", "src", "integrations", "tools", "tests")"]}] else . end
   | unique_by(.flags | map(select(test("^-D") and (test("_EXPORTS$") | not))))[]
   | {file: $file, target: (.target // $file),
      flags: (($file | language_flags) + analyzer_flags + .flags)}]
# The sources of one directory share their .clang-tidy and their quoted includes.
| group_by([.target, .flags, (.file | sub("[^/]*$"; ""))])
| sort_by(-length)[]
| {files: map(.file), flags: .[0].flags}
