// Sources become bitcode, which is linked into one module and optimized as a whole. Only the last
// step differs between targets.
#include "cc/compiler.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>
#include <sstream>
#include <stdexcept>
#include <string_view>

#include "cc/ir_edits.hpp"
#include "common/fs.hpp"
#include "driver/launcher.hpp"
#include "standalone/host/image.hpp"
#include "standalone/runtime/protocol.hpp"
#include "toolchain/search.hpp"
#include "toolchain/target.hpp"
#include "toolchain/toolchain.hpp"

namespace lanemalloc::detail::standalone {
namespace {

using tools::target_kind;
using tools::words;

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, word) != choices.end();
}

bool is_cxx(const fs::path& source) {
  return is_one_of(source.extension().string(), {".cpp", ".cc", ".cxx", ".c++", ".C"});
}

struct command_line {
  words sources;
  words options;
  words c_standard;
  words cxx_standard;
};

void check_source(const std::string& source, const std::string& output) {
  if (!is_cxx(source) && !source.ends_with(".c")) {
    throw std::runtime_error(
        fmt::format("cc takes .c, .cpp, .cc and .cxx files, not '{}'", source));
  }
  std::error_code failure;
  if (!fs::exists(source, failure)) throw std::runtime_error("there is no file " + source);
  if (fs::equivalent(source, output, failure)) {
    throw std::runtime_error(fmt::format("the image would overwrite its source, {}", source));
  }
}

command_line sort_words(const build_request& request) {
  command_line line;
  bool is_value = false;
  for (const std::string& word : request.words) {
    if (is_one_of(word, {"-c", "-S", "-E", "-shared"})) {
      throw std::runtime_error(fmt::format("cc has no {}: give it all the sources at once", word));
    }
    if (word.starts_with("-std=")) {
      (word.find("++") == std::string::npos ? line.c_standard : line.cxx_standard) = {word};
    } else if (is_value || word.starts_with('-')) {
      line.options.push_back(word);
    } else {
      check_source(word, request.output);
      line.sources.push_back(word);
    }
    is_value = !is_value && is_one_of(word, {"-I", "-D", "-U", "-include", "-isystem", "-iquote",
                                             "-Xclang", "-mllvm"});
  }
  if (line.sources.empty()) throw std::runtime_error("cc needs a source file");
  return line;
}

fs::path find_runtime(const installation& own) {
  fs::path directory = own.source_directory / "standalone";
  if (fs::exists(directory / "runtime")) return directory;
  throw std::runtime_error("cannot find the runtime in " + directory.string());
}

class build {
 public:
  build(std::string architecture, const installation& own)
      : architecture_(std::move(architecture)),
        kind_(tools::kind_of(architecture_)),
        target_(tools::target_options(architecture_)),
        headers_(own.include_directory),
        runtime_(find_runtime(own)) {}

  program_code run(const command_line& line) {
    const words unoptimized{"-Xclang", "-disable-llvm-passes"};
    // `join_after_initializers` has to see the code as clang makes it.
    const words options = kind_ == target_kind::amd ? line.options + unoptimized : line.options;
    for (const std::string& source : line.sources) {
      compile(source, options + (is_cxx(source) ? line.cxx_standard : line.c_standard));
    }
    edit_program();
    std::vector<fs::path> sources(fs::directory_iterator(runtime_ / "runtime"), {});
    std::ranges::sort(sources);
    for (const fs::path& source : sources) {
      // Most of it will be dropped, so it is not optimized yet.
      if (is_cxx(source)) compile(source, words{"-std=c++17"} + unoptimized);
    }
    link();
    require_every_symbol();
    if (kind_ == target_kind::host) return host_code();
    return kind_ == target_kind::amd ? amd_code() : nvidia_code();
  }

 private:
  [[nodiscard]] words clang() const {
    return words{tools_.llvm("clang"), "-O2", "-Qunused-arguments"} + target_;
  }

  // Without -fno-builtin, clang would turn printf into CUDA's, and call functions that are not
  // here.
  void compile(const std::string& source, const words& options) {
    modules_.push_back(tools_.path(fmt::format("{}.bc", modules_.size())));
    words command = clang() + options +
                    words{"-nostdlibinc",
                          "-isystem",
                          runtime_ / "include",
                          "-isystem",
                          headers_,
                          "-DLANEMALLOC_STANDALONE",
                          "-fno-builtin",
                          "-fno-exceptions",
                          "-fno-rtti",
                          "-fno-stack-protector",
                          "-fno-math-errno",
                          "-fconvergent-functions"};
    tools::run(command + words{"-emit-llvm", "-c", source, "-o", modules_.back()},
               "compile " + source);
  }

  void edit_program() {
    std::string module = expose_startup_lists(
        tools::run(words{tools_.llvm("llvm-link"), "-S"} + modules_, "link the program"));
    if (kind_ == target_kind::nvidia) module = fence_atomic_updates(module);
    if (kind_ == target_kind::amd) module = join_after_initializers(module);
    tools_.write("program.ll", module);
    modules_ = {tools_.path("program.ll")};
  }

  void link() {
    tools::run(words{tools_.llvm("llvm-link"), "-o", tools_.path("linked.bc")} + modules_,
               "link the program with the runtime");
    words kept{entry_name};
    // A CPU's code generator calls these by name.
    if (kind_ == target_kind::host) kept = kept + words{"memcpy", "memmove", "memset", "memcmp"};
    tools::run({tools_.llvm("opt"), "-passes=internalize,globaldce,default<O2>",
                fmt::format("-internalize-public-api-list={}", fmt::join(kept, ",")),
                tools_.path("linked.bc"), "-o", tools_.path("whole.bc")},
               "optimize the program");
  }

  void require_every_symbol() const {
    std::istringstream names(tools::run({tools_.llvm("llvm-nm"), "--undefined-only", "--demangle",
                                         "--just-symbol-name", tools_.path("whole.bc")},
                                        "list the program's symbols"));
    words missing;
    for (std::string name; std::getline(names, name);) missing.push_back(name);
    if (missing.empty()) return;
    throw std::runtime_error(
        fmt::format("link error: undefined reference to '{}', which neither the program nor the "
                    "runtime defines",
                    fmt::join(missing, "', '")));
  }

  // A code generator reports what its target cannot do with a stack dump.
  [[nodiscard]] std::string generate(const words& options) const {
    tools::run(clang() + options +
                   words{"-Xclang", "-disable-llvm-passes", "-fno-crash-diagnostics",
                         tools_.path("whole.bc"), "-o", tools_.path("code")},
               "generate code for " + architecture_, tools::messages::first_line);
    return tools_.read("code");
  }

  [[nodiscard]] program_code host_code() const {
    return {.architecture = architecture_,
            .native = generate({"-shared", "-Wl,-Bsymbolic,-z,defs"}),
            .portable = {}};
  }

  // A code object, which runs on GPUs of this one name.
  [[nodiscard]] program_code amd_code() const {
    const std::string linker = tools_.llvm("ld.lld");
    tools_.write("code.s", await_write_backs(generate({"-S"})));
    tools::run(clang() + words{"--ld-path=" + linker, "-nostdlib", tools_.path("code.s"), "-o",
                               tools_.path("code.hsaco")},
               "assemble the program");
    return {.architecture = architecture_, .native = tools_.read("code.hsaco"), .portable = {}};
  }

  // Without ptxas the driver does its work, when the image is loaded.
  [[nodiscard]] program_code nvidia_code() const {
    program_code code{.architecture = architecture_, .native = {}, .portable = generate({"-S"})};
    if (const auto ptxas = tools::find_ptxas(architecture_)) {
      tools::run(
          {*ptxas, "-arch", architecture_, "-maxrregcount", std::to_string(program_registers),
           "-suppress-stack-size-warning", tools_.path("code"), "-o", tools_.path("cubin")},
          "assemble the program");
      code.native = tools_.read("cubin");
    }
    return code;
  }

  std::string architecture_;
  target_kind kind_;
  words target_;
  fs::path headers_;
  fs::path runtime_;
  tools::toolchain tools_{tools::find_llvm("cc")};
  words modules_;
};

}  // namespace

void build_program(const build_request& request, const installation& own) {
  const command_line line = sort_words(request);
  build steps(request.architecture.empty() ? tools::own_architecture() : request.architecture, own);
  write_image(request.output, steps.run(line), request.words);
}

}  // namespace lanemalloc::detail::standalone
