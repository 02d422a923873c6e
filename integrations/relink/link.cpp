#include "relink/link.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <lanemalloc/heap.hpp>
#include <map>
#include <vector>

#include "relink/bind.hpp"
#include "relink/driver_call.hpp"
#include "relink/ptx.hpp"
#include "relink/yields.hpp"

namespace lanemalloc::detail {

namespace {

static_assert(jit_option::max_registers == CU_JIT_MAX_REGISTERS &&
              jit_option::threads_per_block == CU_JIT_THREADS_PER_BLOCK &&
              jit_option::optimization_level == CU_JIT_OPTIMIZATION_LEVEL &&
              jit_option::debug_info == CU_JIT_GENERATE_DEBUG_INFO &&
              jit_option::line_info == CU_JIT_GENERATE_LINE_INFO &&
              jit_option::cache_mode == CU_JIT_CACHE_MODE &&
              jit_option::cache_globally == CU_JIT_CACHE_OPTION_CG);
#if CUDA_VERSION >= 12040
static_assert(jit_option::least_blocks == CU_JIT_MIN_CTA_PER_SM &&
              jit_option::most_threads == CU_JIT_MAX_THREADS_PER_BLOCK &&
              jit_option::overrides_directives == CU_JIT_OVERRIDE_DIRECTIVE_VALUES);
#endif
static_assert(link_input::cubin == CU_JIT_INPUT_CUBIN && link_input::ptx == CU_JIT_INPUT_PTX);

void* as_option_value(std::uintptr_t number) { return reinterpret_cast<void*>(number); }

// One attempt. After a failure the later steps do nothing.
class linker {
 public:
  linker() : values_{log_.data(), as_option_value(log_.size() - 1)} {
    LANEMALLOC_CHECKED(cuLinkCreate, names_.size(), names_.data(), values_.data(), &state_);
  }
  linker(const linker&) = delete;
  linker& operator=(const linker&) = delete;
  ~linker() { LANEMALLOC_DRIVER(cuLinkDestroy)(state_); }

  // PTX must be followed by a zero.
  void add(std::uint32_t type, std::string_view bytes, std::span<const jit_option> options,
           const char* name) {
    if (failed()) return;
    std::map<std::uint32_t, std::uint32_t> distinct;
    for (const jit_option& option : options) distinct[option.name] = option.value;
    std::vector<CUjit_option> names;
    std::vector<void*> values;
    for (const auto& [option, value] : distinct) {
      names.push_back(static_cast<CUjit_option>(option));
      values.push_back(as_option_value(value));
    }
    // NOLINTNEXTLINE(bugprone-suspicious-stringview-data-usage): the size is passed too.
    void* data = const_cast<char*>(bytes.data());
    status_ = LANEMALLOC_DRIVER(cuLinkAddData)(state_, static_cast<CUjitInputType>(type), data,
                                               bytes.size() + (type == link_input::ptx ? 1 : 0),
                                               name, names.size(), names.data(), values.data());
  }

  std::string complete() {
    void* image = nullptr;
    std::size_t size = 0;
    if (!failed()) status_ = LANEMALLOC_DRIVER(cuLinkComplete)(state_, &image, &size);
    return failed() ? std::string() : std::string(static_cast<const char*>(image), size);
  }

  [[nodiscard]] bool failed() const { return status_ != CUDA_SUCCESS; }
  [[nodiscard]] std::string_view log() const { return log_.data(); }

  [[nodiscard]] std::string failure() const {
    std::string text = std::string("lanemalloc: linking failed with ") + cuda::error_name(status_);
    if (status_ == CUDA_ERROR_UNSUPPORTED_PTX_VERSION) {
      text += " (the driver is older than the toolkit that built the PTX or lanemalloc)";
    }
    const std::string_view lines = log().substr(0, log().find_last_not_of('\n') + 1);
    return lines.empty() ? text : text.append(": ").append(lines);
  }

 private:
  // The driver keeps pointers to all three.
  std::array<char, 4096> log_{};
  std::array<CUjit_option, 2> names_{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};
  std::array<void*, 2> values_;
  CUlinkState state_ = nullptr;
  CUresult status_ = CUDA_SUCCESS;
};

constexpr std::uint32_t no_limit = 255;

std::uint32_t register_limit(const link_input& input) {
  std::uint32_t limit = 0;
  for (const jit_option& option : input.options) {
    if (option.name == jit_option::max_registers) limit = option.value;
  }
  return limit == 0 ? no_limit : limit;
}

// The linker refuses a kernel that is held to fewer registers than a function which it calls has,
// and says how many that is. Returns the least such number, or `allowed`.
std::uint32_t registers_demanded(std::string_view log, std::uint32_t allowed) {
  constexpr std::string_view phrase = "max regcount of ";
  for (std::size_t at = log.find(phrase); at != std::string_view::npos; at = log.find(phrase)) {
    log.remove_prefix(at + phrase.size());
    std::uint32_t demanded = allowed;
    std::from_chars(log.data(), log.data() + log.size(), demanded);
    allowed = std::min(allowed, demanded);
  }
  return allowed;
}

// As objects are linked, a kernel takes the registers of its greediest callee. It could then no
// longer be launched with as many threads.
std::vector<link_input> held_to_original(std::span<const link_input> inputs, const void* original) {
  std::vector<link_input> held(inputs.begin(), inputs.end());
  CUmodule stock = nullptr;
  if (LANEMALLOC_DRIVER(cuModuleLoadData)(&stock, original) != CUDA_SUCCESS) return held;
  const auto registers_of = [stock](std::string_view name) -> std::uint32_t {
    CUfunction kernel = nullptr;
    int count = 0;
    const bool is_known = LANEMALLOC_DRIVER(cuModuleGetFunction)(
                              &kernel, stock, std::string(name).c_str()) == CUDA_SUCCESS &&
                          LANEMALLOC_DRIVER(cuFuncGetAttribute)(&count, CU_FUNC_ATTRIBUTE_NUM_REGS,
                                                                kernel) == CUDA_SUCCESS;
    return is_known ? std::max<std::uint32_t>(count, system_call_registers) : 0;
  };
  for (link_input& input : held) {
    if (input.type == link_input::ptx)
      input.bytes = with_register_limits(input.bytes, registers_of);
  }
  LANEMALLOC_DRIVER(cuModuleUnload)(stock);
  return held;
}

}  // namespace

std::string link_objects(std::span<const link_input> inputs) {
  linker attempt;
  for (const link_input& input : inputs)
    attempt.add(input.type, input.bytes, input.options, "module");
  std::string image = attempt.complete();
  if (attempt.failed()) throw error(attempt.failure());
  return image;
}

std::string link_with_allocator(std::span<const link_input> inputs, std::string_view allocator,
                                const void* original) {
  const std::vector<link_input> held = held_to_original(inputs, original);
  // For functions. A kernel's own limit counts before it.
  std::uint32_t registers = no_limit;
  for (const link_input& input : held) registers = std::min(registers, register_limit(input));
  for (;;) {
    linker attempt;
    for (const link_input& input : held) {
      std::vector<jit_option> options = input.options;
      if (registers != no_limit) {
        options.push_back({.name = jit_option::max_registers, .value = registers});
      }
      attempt.add(input.type, input.bytes, options, "module");
    }
    const std::array limit{jit_option{.name = jit_option::max_registers,
                                      .value = std::min(registers, system_call_registers)}};
    attempt.add(link_input::ptx, allocator, limit, "lanemalloc");
    const std::string image = attempt.complete();
    if (!attempt.failed()) return without_allocators_yields(cubin(image));

    const std::uint32_t fewer = registers_demanded(attempt.log(), registers);
    if (fewer == registers) throw error(attempt.failure());
    registers = fewer;
  }
}

}  // namespace lanemalloc::detail
