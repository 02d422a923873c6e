#include "relink/module_image.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <charconv>
#include <cstring>
#include <optional>

#include "common/bytes.hpp"
#include "relink/cubin.hpp"
#include "relink/fat_binary.hpp"
#include "relink/ptx.hpp"
#include "relink/stamps.hpp"

namespace lanemalloc::detail {
namespace {

// What CUDA's runtime passes, as in the toolkit's fatbinary_section.h.
constexpr std::string_view wrapper_magic = "\xb1\x43\x62\x46";
struct wrapper {
  std::uint32_t magic;
  std::uint32_t version;
  const char* fat_binary;
  const char* objects;  // in version 2, pointers to fat binaries, up to a null one
};

// msync does nothing here but tell whether the whole range is mapped.
std::string_view mapped_bytes(const char* start, std::uint64_t size) {
  const auto address = reinterpret_cast<std::uintptr_t>(start);
  const std::uintptr_t lead = address % static_cast<std::uintptr_t>(getpagesize());
  if (size > PTRDIFF_MAX ||
      (msync(reinterpret_cast<void*>(address - lead), lead + size, MS_ASYNC) != 0 &&
       errno == ENOMEM)) {
    throw unreadable_image("it runs past the end of its memory");
  }
  return {start, size};
}

// `first(n)` gives the first n bytes, or throws if there are not so many.
template <class First>
std::string_view whole_fat_binary(First first) {
  return first(fat_binary_bytes(first(fat_binary_header_bytes)));
}

template <class First>
std::string_view whole_cubin(First first) {
  std::string_view known;
  while (least_cubin_bytes(known) > known.size()) known = first(least_cubin_bytes(known));
  return known;
}

auto in_memory(const char* start) {
  return [start](std::uint64_t size) { return mapped_bytes(start, size); };
}

std::string_view fat_binary_at(const char* start) { return whole_fat_binary(in_memory(start)); }

module_image wrapped_image_at(const char* start) {
  const auto fields = read_at<wrapper>(mapped_bytes(start, sizeof(wrapper)), 0);
  if (fields.version != 1 && fields.version != 2) {
    throw unreadable_image("its wrapper has an unknown version");
  }
  return {.code = fat_binary_at(fields.fat_binary),
          .object_list = fields.version == 2 ? fields.objects : nullptr};
}

std::string checked_ptx(std::string text) {
  text.resize(std::strlen(text.c_str()));
  if (!is_ptx(text)) throw unreadable_image("it is not in a known format");
  return text;
}

// The two of ptxas's options that can decide whether a kernel launches, or what it reads.
std::vector<jit_option> jit_options_for(std::string_view ptxas_options) {
  const auto value_of = [&](std::string_view name) {
    const std::size_t found = ptxas_options.rfind(name);
    if (found == std::string_view::npos) return std::string_view();
    const std::size_t value = ptxas_options.find_first_not_of("= ", found + name.size());
    return ptxas_options.substr(std::min(value, ptxas_options.size()));
  };
  std::vector<jit_option> options;
  const std::string_view count = value_of("-maxrregcount");
  std::uint32_t registers = 0;
  std::from_chars(count.data(), count.data() + count.size(), registers);
  if (registers != 0) options.push_back({.name = jit_option::max_registers, .value = registers});
  if (value_of("-dlcm").starts_with("cg") || value_of("--def-load-cache").starts_with("cg")) {
    options.push_back({.name = jit_option::cache_mode, .value = jit_option::cache_globally});
  }
  return options;
}

std::optional<link_input> machine_code_in(std::string_view code, unsigned architecture) {
  if (code.starts_with(cubin_magic)) return link_input{link_input::cubin, std::string(code)};
  if (!code.starts_with(fat_binary_magic)) return std::nullopt;
  const auto entry = best_entry(code, fat_entry::machine_code, architecture);
  if (!entry) return std::nullopt;
  return link_input{link_input::cubin, entry->contents()};
}

std::optional<link_input> ptx_in(std::string_view code, unsigned architecture) {
  if (code.starts_with(cubin_magic)) return std::nullopt;
  if (!code.starts_with(fat_binary_magic)) {
    return link_input{link_input::ptx, checked_ptx(std::string(code))};
  }
  const auto entry = best_entry(code, fat_entry::ptx, architecture);
  if (!entry) return std::nullopt;
  const std::string_view options = entry->ptxas_options.substr(0, entry->ptxas_options.find('\0'));
  return link_input{.type = link_input::ptx,
                    .bytes = checked_ptx(entry->contents()),
                    .ptxas_options = std::string(options),
                    .options = jit_options_for(options)};
}

std::optional<link_input> preferred_in(std::string_view code, unsigned architecture) {
  std::optional<link_input> found = machine_code_in(code, architecture);
  return found ? std::move(found) : ptx_in(code, architecture);
}

std::optional<link_input> linkable_in(std::string_view code, unsigned architecture) {
  std::optional<link_input> found = ptx_in(code, architecture);
  if (found) return found;
  found = machine_code_in(code, architecture);
  return found && cubin(found->bytes).is_relocatable() ? std::move(found) : std::nullopt;
}

// Nothing if the names are not in `start`.
std::optional<bool> names_no_heap(std::string_view start, bool seeks_stamps) {
  std::optional<std::string_view> names = leading_symbol_names(start);
  if (!names) return std::nullopt;
  if (!handle_variables_in(*names).empty()) return false;
  if (seeks_stamps && names_inlined_allocator(*names)) return false;
  for (std::size_t end = 0; !names->empty(); names->remove_prefix(end + 1)) {
    end = names->find('\0');
    if (is_heap_function(names->substr(0, end))) return false;
  }
  return true;
}

}  // namespace

std::vector<std::string_view> module_image::objects() const {
  std::vector<std::string_view> found;
  for (const char* next = object_list; next != nullptr; next += sizeof next) {
    const auto* object = read_at<const char*>(mapped_bytes(next, sizeof next), 0);
    if (object == nullptr) break;
    found.push_back(fat_binary_at(object));
  }
  return found;
}

module_image image_at(const void* start) {
  const auto* bytes = static_cast<const char*>(start);
  // No magic number holds a zero, and text may be shorter than one.
  const std::string_view magic(bytes, strnlen(bytes, 4));
  if (magic == wrapper_magic) return wrapped_image_at(bytes);
  if (magic == fat_binary_magic) return {.code = fat_binary_at(bytes)};
  if (magic == cubin_magic) return {.code = whole_cubin(in_memory(bytes))};
  return {.code = bytes};
}

module_image image_in(std::string_view bytes) {
  const auto first = [bytes](std::uint64_t size) { return slice(bytes, 0, size); };
  if (bytes.starts_with(fat_binary_magic)) return {.code = whole_fat_binary(first)};
  if (bytes.starts_with(cubin_magic)) return {.code = whole_cubin(first)};
  return {.code = bytes.substr(0, bytes.find('\0'))};
}

bool is_plainly_idle(const module_image& image, unsigned architecture, bool seeks_stamps) {
  if (image.code.starts_with(cubin_magic))
    return names_no_heap(image.code, seeks_stamps).value_or(false);
  if (!image.code.starts_with(fat_binary_magic)) return false;
  const auto entry = best_entry(image.code, fat_entry::machine_code, architecture);
  for (std::uint64_t most = 64 << 10; entry; most *= 4) {
    const std::string start = entry->contents(most);
    if (const auto verdict = names_no_heap(start, seeks_stamps)) return *verdict;
    if (start.size() < most) break;
  }
  return false;
}

std::vector<link_input> chosen_parts(const module_image& image, unsigned architecture) {
  std::vector<link_input> parts;
  const auto add = [&](std::string_view code) {
    if (auto part = preferred_in(code, architecture)) parts.push_back(std::move(*part));
  };
  add(image.code);
  if (parts.empty()) std::ranges::for_each(image.objects(), add);
  return parts;
}

std::vector<link_input> linkable_parts(const module_image& image, unsigned architecture) {
  std::vector<link_input> parts;
  for (const std::vector<std::string_view>& choice : {image.objects(), std::vector{image.code}}) {
    for (const std::string_view code : choice) {
      if (auto part = linkable_in(code, architecture)) parts.push_back(std::move(*part));
    }
    if (parts.size() != choice.size()) parts.clear();
    if (!parts.empty()) break;
  }
  return parts;
}

void heap_use::add(const link_input& part) {
  const auto add_handles = [&](std::string_view text) {
    has_inlined_allocator = has_inlined_allocator || names_inlined_allocator(text);
    for (handle_variable& each : handle_variables_in(text)) {
      if (std::ranges::find(handles, each) == handles.end()) handles.push_back(std::move(each));
    }
  };
  if (part.type == link_input::ptx) {
    has_imports = has_imports || ptx_allocates(part.bytes);
    add_handles(part.bytes);
    return;
  }
  for (const symbol& each : cubin(part.bytes).symbols()) {
    has_imports = has_imports || each.is_heap_import();
    add_handles(each.name);
  }
}

}  // namespace lanemalloc::detail
