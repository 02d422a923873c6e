#include "relink/link.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <lanemalloc/heap.hpp>
#include <map>
#include <vector>

#include "relink/driver_call.hpp"

namespace lanemalloc::detail {

std::string_view allocator_ptx();
std::string_view allocator_ptx_90();

namespace {

static_assert(jit_option::max_registers == CU_JIT_MAX_REGISTERS &&
              jit_option::cache_mode == CU_JIT_CACHE_MODE &&
              jit_option::cache_globally == CU_JIT_CACHE_OPTION_CG);
static_assert(link_input::cubin == CU_JIT_INPUT_CUBIN && link_input::ptx == CU_JIT_INPUT_PTX);

// ptxas knows `malloc` and `free` by name, and their callers count on them to leave every register
// from this one up alone. No tool checks that. It also means that kernels need no more registers
// than they did on CUDA's heap.
constexpr std::uint32_t system_call_registers = 32;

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

std::uint32_t registers_allowed(std::span<const link_input> inputs) {
  std::uint32_t allowed = system_call_registers;
  for (const link_input& input : inputs) {
    for (const jit_option& option : input.options) {
      if (option.name == jit_option::max_registers && option.value != 0) {
        allowed = std::min(allowed, option.value);
      }
    }
  }
  return allowed;
}

// The linker refuses a kernel that __maxnreg__ holds to fewer registers than the allocator
// has, and says how many that is. Returns the least such number, or `allowed`.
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

}  // namespace

std::string_view allocator_for(unsigned architecture) {
  return architecture >= 90 ? allocator_ptx_90() : allocator_ptx();
}

std::string link_with_allocator(std::span<const link_input> inputs, unsigned architecture) {
  for (std::uint32_t registers = registers_allowed(inputs);;) {
    linker attempt;
    for (const link_input& input : inputs) {
      attempt.add(input.type, input.bytes, input.options, "module");
    }
    const std::array limit{jit_option{.name = jit_option::max_registers, .value = registers}};
    attempt.add(link_input::ptx, allocator_for(architecture), limit, "lanemalloc");
    std::string image = attempt.complete();
    if (!attempt.failed()) return image;

    const std::uint32_t fewer = registers_demanded(attempt.log(), registers);
    if (fewer == registers) throw error(attempt.failure());
    registers = fewer;
  }
}

}  // namespace lanemalloc::detail
