#include "cuda/interpose.hpp"

#include <dlfcn.h>
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <exception>
#include <lanemalloc/base/bits.hpp>
#include <span>
#include <system_error>
#include <vector>

#include "cuda/memory_map.hpp"

namespace lanemalloc::detail {
namespace {

using word = std::uintptr_t;

// Other threads may be using the word, and the rest of its page.
void exchange_word(word& place, word expected, word desired, int protection) {
  const auto protect = [&](int wanted) {
    const word page = reinterpret_cast<word>(&place) / getpagesize() * getpagesize();
    if ((protection & PROT_WRITE) == 0 && mprotect(reinterpret_cast<void*>(page), 1, wanted) != 0) {
      throw std::system_error(errno, std::generic_category(), "mprotect");
    }
  };
  protect(protection | PROT_WRITE);
  // Release: whoever calls the new function sees what was set up for it.
  std::atomic_ref(place).compare_exchange_strong(expected, desired, std::memory_order_release,
                                                 std::memory_order_relaxed);
  protect(protection);
}

// Calls `visit(binary, mappings)` under glibc's lock, so no binary goes meanwhile, and no two
// threads change a page's protection at once.
template <class Visit>
void for_each_binary(Visit visit) {
  struct walk {
    Visit visit;
    std::vector<memory_region> mappings = {};
    std::exception_ptr failure = {};
  } state{.visit = visit};
  const auto step = [](dl_phdr_info* binary, std::size_t /*size*/, void* erased) {
    walk& each = *static_cast<walk*>(erased);
    try {
      if (each.mappings.empty()) each.mappings = readable_regions();
      each.visit(*binary, each.mappings);
    } catch (...) {
      each.failure = std::current_exception();
    }
    return each.failure ? 1 : 0;
  };
  dl_iterate_phdr(step, &state);
  if (state.failure) std::rethrow_exception(state.failure);
}

const link_map& map_of(void* library) {
  link_map* map = nullptr;
  dlinfo(library, RTLD_DI_LINKMAP, static_cast<void*>(&map));
  return *map;
}

// glibc has made these addresses absolute.
template <class T>
T* dynamic_table(const link_map& binary, ElfW(Sxword) tag) {
  for (const ElfW(Dyn)* entry = binary.l_ld; entry->d_tag != DT_NULL; ++entry) {
    if (entry->d_tag == tag) return reinterpret_cast<T*>(entry->d_un.d_ptr);
  }
  return nullptr;
}

// Only a hash table tells. In GNU's, the last symbol ends the chain that starts latest.
std::size_t symbol_count(const link_map& binary) {
  if (const auto* table = dynamic_table<const std::uint32_t>(binary, DT_HASH)) return table[1];
  const auto* table = dynamic_table<const std::uint32_t>(binary, DT_GNU_HASH);
  const std::span buckets(table + 4 + (std::size_t{2} * table[2]), table[0]);
  const std::uint32_t* chains = buckets.data() + buckets.size();
  std::uint32_t last = std::ranges::max(buckets);
  if (last < table[1]) return 0;
  while (chains[last - table[1]] % 2 == 0) ++last;
  return last + 1;
}

void replace_in(word start, word end, int protection, const std::map<word, word>& replacements) {
  const word least = replacements.begin()->first;
  const word span = replacements.rbegin()->first - least;
  for (word at = round_up(start, sizeof at); at + sizeof at <= end; at += sizeof at) {
    word& place = *reinterpret_cast<word*>(at);
    // Relaxed: it is only compared.
    const word value = std::atomic_ref(place).load(std::memory_order_relaxed);
    if (value - least > span) continue;
    const auto found = replacements.find(value);
    if (found != replacements.end()) exchange_word(place, value, found->second, protection);
  }
}

}  // namespace

void replace_exports(void* library, const std::function<word(std::string_view, word)>& replace) {
  const link_map& own = map_of(library);
  const char* names = dynamic_table<const char>(own, DT_STRTAB);
  const std::span symbols(dynamic_table<ElfW(Sym)>(own, DT_SYMTAB), symbol_count(own));
  for_each_binary([&](const dl_phdr_info& binary, const std::vector<memory_region>& mappings) {
    if (binary.dlpi_name != own.l_name) return;
    for (ElfW(Sym) & each : symbols) {
      if (each.st_shndx == SHN_UNDEF || ELF64_ST_TYPE(each.st_info) != STT_FUNC) continue;
      const word offset = replace(names + each.st_name, own.l_addr + each.st_value) - own.l_addr;
      if (offset == each.st_value) continue;
      const auto place = reinterpret_cast<word>(&each.st_value);
      const auto home = std::ranges::upper_bound(mappings, place, {}, &memory_region::end);
      exchange_word(each.st_value, each.st_value, offset, home->protection);
    }
  });
}

void replace_pointers(void* library, const std::map<word, word>& replacements,
                      bool with_programs_zeroed) {
  if (replacements.empty()) return;
  const link_map& own = map_of(library);
  // This waits for another thread's dlopen, which may be about to store an old address.
  Dl_info ignored{};
  dladdr(own.l_ld, &ignored);

  // Only they can hold an address, and the rest of cuBLAS's variables are slow to page in.
  const written_pages written;
  for_each_binary([&](const dl_phdr_info& binary, const std::vector<memory_region>& mappings) {
    if (binary.dlpi_name == own.l_name) return;
    const bool with_zeroed = with_programs_zeroed || *binary.dlpi_name != '\0';
    for (const ElfW(Phdr) & segment : std::span(binary.dlpi_phdr, binary.dlpi_phnum)) {
      if (segment.p_type != PT_LOAD || (segment.p_flags & PF_W) == 0) continue;
      const word start = binary.dlpi_addr + segment.p_vaddr;
      const word end = start + (with_zeroed ? segment.p_memsz : segment.p_filesz);
      for (auto each = std::ranges::upper_bound(mappings, start, {}, &memory_region::end);
           each != mappings.end() && each->start < end; ++each) {
        written.for_each(
            std::max(start, each->start), std::min(end, each->end),
            [&](word from, word to) { replace_in(from, to, each->protection, replacements); });
      }
    }
  });
}

}  // namespace lanemalloc::detail
