#include <lanemalloc/heap.hpp>
#include <string>

#include "heap/option_table.hpp"
#include "heap/owner.hpp"

namespace lanemalloc {

options& options::device(int ordinal) {
  device_ = ordinal;
  return *this;
}

options& options::limit(std::size_t bytes) { return set("limit", std::to_string(bytes)); }

options& options::reserve(std::size_t bytes) { return set("reserve", std::to_string(bytes)); }

options& options::set(const std::string& name, const std::string& value) {
  detail::settings checked;
  detail::apply_option(name, value, checked);
  values_[name] = value;
  return *this;
}

heap::heap(const options& settings)
    : owner_(detail::make_owner(settings.device_, detail::read_settings(settings.values_))) {}

}  // namespace lanemalloc
