// The fake runtime's loader, and its rules for a dispatch. It reads a code object's symbols and
// kernel descriptors, and so shares nothing with the library, which reads the metadata.
#include <elf.h>
#include <sys/mman.h>

#include <algorithm>
#include <cstring>

#include "driver/hsa/double/state.hpp"

namespace fake_hsa {
namespace {

struct kernel_descriptor {
  std::uint32_t group_bytes;
  std::uint32_t private_bytes;
  std::uint32_t argument_bytes;
  unsigned char registers[44];
  std::uint16_t properties;
  unsigned char reserved[6];

  [[nodiscard]] bool has_dynamic_stack() const { return (properties >> 11) % 2 != 0; }
};
static_assert(sizeof(kernel_descriptor) == 64);

// The low byte of an ELF header's flags.
std::string_view processor_of(const Elf64_Ehdr& header) {
  const std::map<unsigned, const char*> names{
      {0x36, "gfx1030"}, {0x3f, "gfx90a"}, {0x4c, "gfx942"}};
  return names.contains(header.e_flags % 256) ? names.at(header.e_flags % 256) : "";
}

template <class Record>
std::vector<Record> records(std::string_view file, std::size_t offset, std::size_t count) {
  std::vector<Record> all(count);
  file.copy(reinterpret_cast<char*>(all.data()), count * sizeof(Record), offset);
  return all;
}

void place_segments(std::string_view file, const Elf64_Ehdr& header, executable& loaded) {
  auto segments = records<Elf64_Phdr>(file, header.e_phoff, header.e_phnum);
  std::erase_if(segments, [](const Elf64_Phdr& each) { return each.p_type != PT_LOAD; });
  const std::size_t end = segments.back().p_vaddr + segments.back().p_memsz;
  const std::size_t bytes = (end + page_bytes - 1) / page_bytes * page_bytes;
  loaded.base = map_pages(bytes, PROT_READ | PROT_WRITE);
  now().regions[loaded.base] = {bytes, loaded.agent, memory::coarse_grained, {loaded.agent}};
  for (const Elf64_Phdr& each : segments) {
    file.copy(loaded.base + each.p_vaddr, each.p_filesz, each.p_offset);
  }
}

// False if one is undefined.
bool list_symbols(std::string_view file, const Elf64_Ehdr& header, executable& loaded) {
  const auto sections = records<Elf64_Shdr>(file, header.e_shoff, header.e_shnum);
  const auto& table = *std::ranges::find(sections, SHT_DYNSYM, &Elf64_Shdr::sh_type);
  for (const auto& entry :
       records<Elf64_Sym>(file, table.sh_offset, table.sh_size / sizeof(Elf64_Sym))) {
    const std::string name = &file[sections[table.sh_link].sh_offset + entry.st_name];
    if (!name.empty() && entry.st_shndx == SHN_UNDEF) return false;
    if (ELF64_ST_TYPE(entry.st_info) != STT_OBJECT) continue;
    loaded.symbols.push_back({name, reinterpret_cast<std::uint64_t>(loaded.base + entry.st_value),
                              name.ends_with(".kd")});
  }
  return true;
}

executable* find_executable(hsa_executable_t handle) {
  const auto found = now().executables.find(handle.handle);
  return found == now().executables.end() ? nullptr : &found->second;
}

const kernel_descriptor& descriptor_of(const hsa_kernel_dispatch_packet_t& packet) {
  return *reinterpret_cast<const kernel_descriptor*>(packet.kernel_object);
}

const char* judge_shape(const hsa_kernel_dispatch_packet_t& packet) {
  const std::uint32_t groups[]{packet.workgroup_size_x, packet.workgroup_size_y,
                               packet.workgroup_size_z};
  const std::uint32_t grid[]{packet.grid_size_x, packet.grid_size_y, packet.grid_size_z};
  if (packet.setup < 1 || packet.setup > 3) return "one to three dimensions";
  for (unsigned axis = 0; axis < 3; ++axis) {
    if (groups[axis] == 0 || grid[axis] < groups[axis]) return "a grid holds a whole work-group";
    if (axis >= packet.setup && grid[axis] != 1) return "an unused dimension is 1";
  }
  return std::uint64_t{groups[0]} * groups[1] * groups[2] > 1024 ? "too large a work-group"
                                                                 : nullptr;
}

}  // namespace

std::size_t argument_bytes(const hsa_kernel_dispatch_packet_t& packet) {
  return descriptor_of(packet).argument_bytes;
}

const char* judge_packet(const hsa_kernel_dispatch_packet_t& packet, std::uint64_t agent,
                         executable*& code, std::string& name) {
  for (const int fence :
       {HSA_PACKET_HEADER_SCACQUIRE_FENCE_SCOPE, HSA_PACKET_HEADER_SCRELEASE_FENCE_SCOPE}) {
    if ((packet.header >> fence) % 4 != HSA_FENCE_SCOPE_SYSTEM)
      return "the host needs system scope";
  }
  if (packet.header % 256 == HSA_PACKET_TYPE_BARRIER_AND) {
    const std::string_view body(reinterpret_cast<const char*>(&packet),
                                sizeof packet - sizeof(hsa_signal_t));
    return body.find_first_not_of('\0', 2) == std::string_view::npos ? nullptr
                                                                     : "here, a bare barrier";
  }
  if (packet.header % 256 != HSA_PACKET_TYPE_KERNEL_DISPATCH) return "a known type";
  if (packet.reserved0 != 0 || packet.reserved2 != 0) return "reserved fields are zero";
  if (const char* const rule = judge_shape(packet)) return rule;

  for (auto& [handle, loaded] : now().executables) {
    const auto found = std::ranges::find(loaded.symbols, packet.kernel_object, &symbol::address);
    if (found == loaded.symbols.end() || !found->is_kernel || loaded.agent != agent) continue;
    code = &loaded;
    name = found->name.substr(0, found->name.rfind('.'));
  }
  if (code == nullptr) return "the kernel must be loaded on the queue's GPU";

  const kernel_descriptor& needs = descriptor_of(packet);
  if (packet.private_segment_size < needs.private_bytes + (needs.has_dynamic_stack() ? 1 : 0)) {
    return "too small a private segment";
  }
  if (packet.group_segment_size < needs.group_bytes) return "too small a group segment";
  if (packet.group_segment_size > most_group_bytes) return "too large a group segment";
  if (reinterpret_cast<std::uintptr_t>(packet.kernarg_address) % 16 != 0) {
    return "arguments are aligned to 16 bytes";
  }
  if (needs.argument_bytes != 0 &&
      reach(agent, packet.kernarg_address, needs.argument_bytes) != memory::for_arguments) {
    return "arguments lie in kernarg memory that the GPU has access to";
  }
  return nullptr;
}

extern "C" {

hsa_status_t hsa_code_object_reader_create_from_memory(
    const void* code_object, size_t size, hsa_code_object_reader_t* code_object_reader) {
  FAKE_HSA_ENTER();
  if (code_object == nullptr || size == 0) return self.breaks("some bytes");
  code_object_reader->handle = ++now().last_handle;
  now().readers[code_object_reader->handle] = {static_cast<const char*>(code_object), size};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_code_object_reader_destroy(hsa_code_object_reader_t code_object_reader) {
  FAKE_HSA_ENTER();
  for (const auto& entry : now().executables) {
    if (entry.second.reader == code_object_reader.handle) {
      return self.breaks("a reader outlives its executables");
    }
  }
  return now().readers.erase(code_object_reader.handle) == 1 ? HSA_STATUS_SUCCESS
                                                             : self.breaks("a live reader");
}

hsa_status_t hsa_executable_create_alt(
    hsa_profile_t /*profile*/, hsa_default_float_rounding_mode_t /*default_float_rounding_mode*/,
    const char* /*options*/, hsa_executable_t* executable) {
  FAKE_HSA_ENTER();
  executable->handle = ++now().last_handle;
  now().executables[executable->handle] = {};
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_load_agent_code_object(
    hsa_executable_t executable, hsa_agent_t agent, hsa_code_object_reader_t code_object_reader,
    const char* /*options*/, hsa_loaded_code_object_t* /*loaded_code_object*/) {
  FAKE_HSA_ENTER();
  auto* const loaded = find_executable(executable);
  if (loaded == nullptr || loaded->is_frozen || !is_gpu(agent.handle) ||
      !now().readers.contains(code_object_reader.handle)) {
    return self.breaks("an executable that is not frozen, a GPU and a reader");
  }
  const std::string_view file = now().readers[code_object_reader.handle];
  const Elf64_Ehdr header = records<Elf64_Ehdr>(file, 0, 1)[0];
  if (processor_of(header) != now().description.gpus[agent.handle - first_gpu_agent].architecture) {
    return HSA_STATUS_ERROR_INCOMPATIBLE_ARGUMENTS;
  }
  loaded->agent = agent.handle;
  loaded->reader = code_object_reader.handle;
  place_segments(file, header, *loaded);
  return list_symbols(file, header, *loaded) ? HSA_STATUS_SUCCESS
                                             : HSA_STATUS_ERROR_VARIABLE_UNDEFINED;
}

hsa_status_t hsa_executable_freeze(hsa_executable_t executable, const char* /*options*/) {
  FAKE_HSA_ENTER();
  auto* const loaded = find_executable(executable);
  if (loaded == nullptr || loaded->is_frozen)
    return self.breaks("an executable that is not frozen");
  loaded->is_frozen = true;
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_destroy(hsa_executable_t executable) {
  FAKE_HSA_ENTER();
  const auto* const loaded = find_executable(executable);
  if (loaded == nullptr || loaded->running_kernels != 0) return self.breaks("an idle executable");
  if (const auto placed = now().regions.extract(loaded->base)) {
    munmap(placed.key(), placed.mapped().bytes);
  }
  now().executables.erase(executable.handle);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_get_symbol_by_name(hsa_executable_t executable, const char* symbol_name,
                                               const hsa_agent_t* agent,
                                               hsa_executable_symbol_t* symbol) {
  FAKE_HSA_ENTER();
  const auto* const loaded = find_executable(executable);
  if (loaded == nullptr || !loaded->is_frozen)
    return self.breaks("only a frozen one has addresses");
  const auto found = std::ranges::find(loaded->symbols, symbol_name, &fake_hsa::symbol::name);
  if (agent == nullptr || agent->handle != loaded->agent || found == loaded->symbols.end()) {
    return HSA_STATUS_ERROR_INVALID_SYMBOL_NAME;
  }
  symbol->handle = reinterpret_cast<std::uint64_t>(&*found);
  return HSA_STATUS_SUCCESS;
}

hsa_status_t hsa_executable_symbol_get_info(hsa_executable_symbol_t executable_symbol,
                                            hsa_executable_symbol_info_t attribute, void* value) {
  FAKE_HSA_ENTER();
  const auto& found = *reinterpret_cast<const symbol*>(executable_symbol.handle);
  if (attribute != (found.is_kernel ? HSA_EXECUTABLE_SYMBOL_INFO_KERNEL_OBJECT
                                    : HSA_EXECUTABLE_SYMBOL_INFO_VARIABLE_ADDRESS)) {
    return self.breaks("an attribute of that kind of symbol");
  }
  std::memcpy(value, &found.address, sizeof found.address);
  return HSA_STATUS_SUCCESS;
}

}  // extern "C"
}  // namespace fake_hsa
