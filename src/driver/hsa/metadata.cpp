#include "driver/hsa/metadata.hpp"

#include <elf.h>

#include <cstring>
#include <limits>

#include "driver/hsa/msgpack.hpp"

namespace lanemalloc::detail::hsa {
namespace {

constexpr std::string_view note_owner{"AMDGPU", sizeof "AMDGPU"};
constexpr std::uint32_t metadata_note = 32;
// A target is this, the processor, and features that each start with a colon.
constexpr std::string_view target_triple = "amdgcn-amd-amdhsa--";

template <class Record>
Record take_record(std::string_view& rest) {
  Record record;
  take(rest, sizeof record).copy(reinterpret_cast<char*>(&record), sizeof record);
  return record;
}

std::string_view slice(std::string_view whole, std::uint64_t offset, std::uint64_t bytes) {
  take(whole, offset);
  return take(whole, bytes);
}

std::uint32_t size_at(const packed_value& map, std::string_view key) {
  const std::uint64_t size = map.at(key).number();
  if (size > std::numeric_limits<std::int32_t>::max()) fail_as_damaged();
  return static_cast<std::uint32_t>(size);
}

kernel_description describe_kernel(const packed_value& entry) {
  const packed_value* const dynamic_stack = entry.find(".uses_dynamic_stack");
  kernel_description kernel{
      .name = std::string(entry.at(".name").text()),
      .symbol = std::string(entry.at(".symbol").text()),
      .parameters = {},
      .argument_bytes = size_at(entry, ".kernarg_segment_size"),
      .group_bytes = size_at(entry, ".group_segment_fixed_size"),
      .private_bytes = size_at(entry, ".private_segment_fixed_size"),
      .has_dynamic_stack = dynamic_stack != nullptr && dynamic_stack->number() != 0,
      .most_threads = size_at(entry, ".max_flat_workgroup_size"),
      .wave_lanes = size_at(entry, ".wavefront_size")};
  if (kernel.wave_lanes == 0) fail_as_damaged();
  if (entry.find(".args") == nullptr) return kernel;
  for (const packed_value& argument : entry.at(".args").items()) {
    const kernel_parameter& added = kernel.parameters.emplace_back(
        kernel_parameter{.kind = std::string(argument.at(".value_kind").text()),
                         .offset = size_at(argument, ".offset"),
                         .bytes = size_at(argument, ".size")});
    if (added.offset + added.bytes > kernel.argument_bytes) fail_as_damaged();
  }
  return kernel;
}

// Each object file that was linked has left a note of its own.
void read_notes(std::string_view notes, code_description& code) {
  const auto take_padded = [&](std::uint64_t bytes) {
    return take(notes, (bytes + 3) / 4 * 4).substr(0, bytes);
  };
  while (!notes.empty()) {
    const auto note = take_record<Elf64_Nhdr>(notes);
    const std::string_view owner = take_padded(note.n_namesz);
    std::string_view contents = take_padded(note.n_descsz);
    if (owner != note_owner || note.n_type != metadata_note) continue;

    const packed_value metadata(contents);
    const packed_value* const target = metadata.find("amdhsa.target");
    if (target == nullptr || !target->text().starts_with(target_triple)) continue;
    const std::string_view processor = target->text().substr(target_triple.size());
    code.architecture = processor.substr(0, processor.find(':'));
    for (const packed_value& entry : metadata.at("amdhsa.kernels").items()) {
      code.kernels.push_back(describe_kernel(entry));
    }
  }
}

}  // namespace

void require_parameters(const kernel_description& kernel, const std::vector<std::size_t>& sizes) {
  std::vector<std::size_t> own;
  for (const kernel_parameter& parameter : kernel.parameters) {
    if (!parameter.is_hidden()) own.push_back(parameter.bytes);
  }
  if (own != sizes) fail(kernel.name + " does not have the parameters that it should");
}

code_description describe_code_object(std::string_view elf) {
  constexpr const char* foreign = "this is not a linked code object for an AMD GPU";
  if (!elf.starts_with(ELFMAG)) fail(foreign);
  std::string_view rest = elf;
  const auto header = take_record<Elf64_Ehdr>(rest);
  if (header.e_machine != EM_AMDGPU || header.e_type != ET_DYN) fail(foreign);
  // The section headers come last, so this finds a file that is cut short.
  slice(elf, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr));

  code_description code;
  rest = slice(elf, header.e_phoff, header.e_phnum * sizeof(Elf64_Phdr));
  while (!rest.empty()) {
    const auto segment = take_record<Elf64_Phdr>(rest);
    const std::string_view contents = slice(elf, segment.p_offset, segment.p_filesz);
    if (segment.p_type == PT_NOTE) read_notes(contents, code);
  }
  if (code.architecture.empty()) fail("the code object has no metadata of version 4 or later");
  return code;
}

std::size_t code_object_bytes(const void* elf) {
  Elf64_Ehdr header;
  std::memcpy(&header, elf, sizeof header);
  return header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr));
}

std::string_view code_object_for(std::string_view architecture, std::string_view all) {
  while (!all.empty()) {
    const std::string_view elf = take(all, code_object_bytes(all.data()));
    if (describe_code_object(elf).architecture == architecture) return elf;
  }
  return {};
}

}  // namespace lanemalloc::detail::hsa
