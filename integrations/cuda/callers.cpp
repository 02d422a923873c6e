#include "cuda/callers.hpp"

#include <algorithm>
#include <lanemalloc/platform/caller.hpp>
#include <map>
#include <mutex>
#include <ranges>
#include <span>
#include <vector>

#include "common/binary_notes.hpp"
#include "common/bytes.hpp"
#include "common/immortal.hpp"
#include "common/user_input.hpp"
#include "cuda/handle_writer.hpp"
#include "relink/function_table.hpp"
#include "relink/stamps.hpp"

extern "C" {
__attribute__((used)) constinit lanemalloc::detail::callers_record lanemalloc_callers_record{
    .version = LANEMALLOC_ABI_VERSION};
}
LANEMALLOC_BINARY_NOTE(LANEMALLOC_CALLERS_NOTE, lanemalloc_callers_record);

namespace lanemalloc::detail {
namespace {

struct stamped_code {
  struct instance {
    const code_sites* sites;
    std::vector<std::uint64_t> addresses;
  };

  std::mutex mutex;
  std::uint32_t next_stamp = 1;
  std::map<std::uint32_t, code_sites> by_first_stamp;
  std::vector<instance> instances;
};

std::optional<call_site> find_site(std::uint64_t caller) {
  stamped_code& all = immortal<stamped_code>();
  const std::scoped_lock lock(all.mutex);
  if (static_cast<std::uint32_t>(caller) != 0) {
    for (const stamped_code::instance& each : all.instances | std::views::reverse) {
      if (auto found = each.sites->find(caller, each.addresses)) return found;
    }
    return std::nullopt;
  }
  const std::uint32_t stamp = caller >> 32;
  const auto after = all.by_first_stamp.lower_bound(stamp);
  if (after == all.by_first_stamp.begin()) return std::nullopt;
  const auto& [first, sites] = *std::prev(after);
  if (stamp - first > sites.inlined.size()) return std::nullopt;
  return sites.inlined[stamp - first - 1];
}

bool find_site_text(u64 caller, site_text& found) noexcept try {
  const std::optional<call_site> site = find_site(caller);
  if (!site) return false;
  const auto copy = [](const std::string& text, std::span<char> to) {
    to[text.copy(to.data(), to.size() - 1)] = '\0';
  };
  copy(site->kernel, found.kernel);
  copy(site->function, found.function);
  copy(site->file, found.file);
  found.line = site->line;
  return true;
} catch (const std::bad_alloc&) {
  return false;
}

}  // namespace

bool wants_callers() {
  const auto is_set = [](const char* variable) {
    const std::string text = environment_variable(variable);
    return parse_switch(text).value_or(!trimmed(text).empty());
  };
  return always_finds_callers.load(std::memory_order_relaxed) || is_set("LANEMALLOC_CHECK") ||
         is_set("LANEMALLOC_PROFILE");
}

std::string stamp_and_remember(const cubin& code) {
  stamped_code& all = immortal<stamped_code>();
  const std::scoped_lock lock(all.mutex);
  if (all.next_stamp >= stamp_count) return std::string(code.bytes());
  code_sites sites;
  sites.first_stamp = all.next_stamp;
  std::string stamped = with_stamps(code, sites);
  all.next_stamp += sites.inlined.size() + 1;
  all.by_first_stamp.emplace(sites.first_stamp, std::move(sites));
  // Release: pairs with the acquire in call_site.cpp.
  lanemalloc_callers_record.find.store(find_site_text, std::memory_order_release);
  return stamped;
}

void locate_functions(code_handle code) {
  const std::string bytes = read_variable(code, function_table_name);
  if (bytes.empty()) return;
  std::vector<std::uint64_t> table = read_all<std::uint64_t>(bytes);
  stamped_code& all = immortal<stamped_code>();
  const std::scoped_lock lock(all.mutex);
  const auto found = all.by_first_stamp.find(table.front());
  if (found == all.by_first_stamp.end()) return;
  table.erase(table.begin());
  all.instances.push_back({.sites = &found->second, .addresses = std::move(table)});
}

}  // namespace lanemalloc::detail
