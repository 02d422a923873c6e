#include "mlir/runtime/session.hpp"

#include <elf.h>

#include <algorithm>
#include <csignal>
#include <cstdint>
#include <cstdio>
#include <cstdlib>

#include "common/error_text.hpp"
#include "diagnostics/messages.hpp"
#include "host_calls/builtin_calls.hpp"
#include "mlir/device/protocol.hpp"

namespace lanemalloc::detail::mlir_support {
namespace {

// As `lanemalloc exec` has them.
constexpr int error_status = 1;
constexpr int exhausted_status = 128 + SIGABRT;
constexpr int fault_status = 128 + SIGSEGV;
// The allocator takes half of the driver's 1 KiB. `lanemalloc exec` gives this much too.
constexpr std::size_t recursive_stack_bytes = 8 << 10;

std::string describe_failure(const failure_record& failure, int device) {
  const std::string size = static_cast<std::int64_t>(failure.bytes) < 0
                               ? "a memref whose size is negative or overflows"
                               : std::to_string(failure.bytes) + " bytes";
  std::string text = failure.site + (": cannot allocate " + size);
  if (device == host_device) return text;
  return text + ", in " + place_in_grid(failure.thread);
}

}  // namespace

// The first module says whose device it is.
device_memory& session::memory() {
  if (memory_) return *memory_;
  const std::string_view binary = modules_.empty() ? "" : modules_.front().binary;
  Elf64_Ehdr header{};
  binary.copy(reinterpret_cast<char*>(&header), sizeof header);
  if (binary == cpu_entry_prefix) {
    device_ = open_host_launcher();
    memory_ = open_cpu_memory();
  } else if (binary.starts_with(ELFMAG) && header.e_machine == EM_AMDGPU) {
    device_ = open_hsa_launcher(amd_device(ordinal_));
    memory_ = open_amd_memory(*device_, [this](const void* at) { return is_on_device(at); });
  } else {
    device_ = open_cuda_launcher(ordinal_);
    memory_ = open_nvidia_memory(*device_);
  }
  // A kernel that nothing has waited for may yet fail.
  std::atexit([] { run([](session& only) { only.finish(); }); });
  return *memory_;
}

void session::choose_device(int ordinal) {
  if (ordinal < 0) throw error("lanemalloc: there is no GPU " + std::to_string(ordinal));
  if (device_ && ordinal != ordinal_) {
    throw error("lanemalloc: a program has one GPU, so gpu.set_default_device must come first");
  }
  ordinal_ = ordinal;
}

void session::finish() {
  if (device_ && !device_->finish().empty()) stop({});
}

gpu_module* session::add_module(std::string_view binary) {
  return &modules_.emplace_back(gpu_module{.binary = binary, .code = nullptr, .kernels = {}});
}

void session::remove_module(const gpu_module* module) {
  finish();
  modules_.remove_if([&](const gpu_module& listed) { return &listed == module; });
}

void session::launch(const gpu_kernel& kernel, const grid_shape& grid, unsigned shared_bytes,
                     void** arguments) {
  gpu_module& module = *kernel.module;
  if (!module.code) load(module);
  if (device_->device() != host_device) {
    module.code->launch(kernel.name, grid, shared_bytes, arguments);
    return;
  }
  // CPU threads read the arguments in place, so this waits for them.
  module.code->start((cpu_entry_prefix + kernel.name).c_str(), grid,
                     reinterpret_cast<device_address>(arguments), 0);
  finish();
}

void session::load(gpu_module& module) {
  memory();
  // Kernels for CPU threads are part of the executable.
  const std::string binary(device_->device() == host_device ? "" : module.binary);
  module.code = device_->load({.architecture = {}, .native = binary, .portable = {}});
  if (module.code->find_variable(recursion_marker)) device_->set_stack(recursive_stack_bytes);
  attach_heap_to(*module.code);
}

void session::attach_heap_to(loaded_code& code) {
  const std::optional<device_address> variable = code.find_variable(state_name);
  if (!variable) return;
  if (!heap_) {
    heap_.emplace(options().device(device_->device()));
    driver_ = open_driver(device_->device());
    failure_ = driver_->make_mailbox(sizeof(failure_record));
  }
  module_state state{};
  driver_->copy_from_device(&state, *variable, offsetof(module_state, heap));
  if (state.version != LANEMALLOC_ABI_VERSION) {
    throw error("lanemalloc: the kernels have the allocator of another version; build them again");
  }
  state.heap = heap_->ref().handle();
  state.failure = reinterpret_cast<failure_record*>(failure_.device);
  driver_->copy_to_device(*variable, &state, sizeof state);
}

void* session::allocate(std::size_t bytes, bool is_shared) {
  const std::shared_ptr<void> made = memory().allocate(std::max<std::size_t>(bytes, 1), is_shared);
  allocations_.emplace(made.get(), allocation{made, is_shared ? 0 : bytes});
  return made.get();
}

bool session::is_on_device(const void* address) const {
  const auto lies_in = [&](const void* start, std::size_t bytes) {
    return reinterpret_cast<device_address>(address) - reinterpret_cast<device_address>(start) <
           bytes;
  };
  if (auto found = allocations_.upper_bound(address); found != allocations_.begin()) {
    --found;
    if (lies_in(found->first, found->second.device_bytes)) return true;
  }
  // Listing the blocks is slow, and the heap's pages are no further than this from its handle.
  return heap_ &&
         lies_in(heap_handle(heap_->ref().handle()).map().page(0), driver_->totals().total) &&
         std::ranges::any_of(heap_->blocks(), [&](const live_block& block) {
           return lies_in(block.address, block.bytes);
         });
}

void session::free(void* block) {
  finish();
  if (block == nullptr || allocations_.erase(block) != 0) return;
  if (!heap_) throw error("lanemalloc: gpu.dealloc of memory that is not allocated");
  heap_->free(block);
}

// A kernel's fault makes every later call fail, so it comes before what such a call has said.
void session::stop(const std::string& message) noexcept {
  const std::string fault = device_ ? device_->finish() : "";
  std::fflush(stdout);
  if (heap_) make_final_reports(*heap_);
  const auto* failure = static_cast<const failure_record*>(failure_.host);
  // Pairs with the release in device/allocator.cpp.
  if (failure != nullptr &&
      host_platform::load(&failure->is_complete, order::acquire, scope::system) != 0) {
    print_lines(describe_failure(*failure, device_->device()));
    end_process({.aborts = false, .status = exhausted_status});
  }
  if (!fault.empty()) {
    print_lines("a kernel faulted: " + fault);
    end_process({.aborts = false, .status = fault_status});
  }
  std::fprintf(stderr, "lanemalloc: %s\n", without_prefix(message.c_str()));
  end_process({.aborts = false, .status = error_status});
}

}  // namespace lanemalloc::detail::mlir_support
