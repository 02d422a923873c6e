#include "driver/hsa/module.hpp"

namespace lanemalloc::detail::hsa {

loaded_module::loaded_module(const gpu& device, std::string_view elf)
    : device_(device.self), elf_(elf), code_(describe_code_object(elf_)) {
  // Only the runtime knows which GPUs a target such as gfx11-generic stands for.
  if (code_.architecture != device.architecture && !code_.architecture.ends_with("-generic")) {
    fail("the code is for " + code_.architecture + ", but the GPU is " + device.architecture +
         "; build it with --arch " + device.architecture);
  }
  try {
    load();
  } catch (...) {
    unload();
    throw;
  }
}

void loaded_module::load() {
  const api& hsa = runtime();
  check(hsa.reader_create(elf_.data(), elf_.size(), &reader_),
        "hsa_code_object_reader_create_from_memory");
  check(hsa.executable_create(profile_full, rounding_default, nullptr, &executable_),
        "hsa_executable_create_alt");
  check(hsa.executable_load(executable_, device_, reader_, nullptr, nullptr),
        "hsa_executable_load_agent_code_object");
  check(hsa.executable_freeze(executable_, nullptr), "hsa_executable_freeze");
}

void loaded_module::unload() noexcept {
  if (executable_.value != 0) runtime().executable_destroy(executable_);
  if (reader_.value != 0) runtime().reader_destroy(reader_);
}

std::optional<std::uint64_t> loaded_module::ask(const std::string& name, int attribute) const {
  symbol found;
  const status searched = runtime().find_symbol(executable_, name.c_str(), &device_, &found);
  if (searched == error_invalid_symbol_name) return std::nullopt;
  check(searched, "hsa_executable_get_symbol_by_name");
  std::uint64_t value = 0;
  check(runtime().symbol_info(found, attribute, &value), "hsa_executable_symbol_get_info");
  return value;
}

std::optional<device_address> loaded_module::find_global(const std::string& name) const {
  return ask(name, symbol_variable_address);
}

loaded_kernel loaded_module::find_kernel(std::string_view name) const {
  for (const kernel_description& kernel : code_.kernels) {
    if (kernel.name != name) continue;
    if (const auto object = ask(kernel.symbol, symbol_kernel_object)) {
      return {.description = &kernel, .object = *object};
    }
  }
  fail("the code object has no kernel " + std::string(name));
}

}  // namespace lanemalloc::detail::hsa
