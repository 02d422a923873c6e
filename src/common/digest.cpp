#include "common/digest.hpp"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <cinttypes>
#include <cstdio>

#include "common/bytes.hpp"

namespace lanemalloc::detail {

digest digest::with(std::string_view bytes) const {
  const XXH128_hash_t part = XXH3_128bits(bytes.data(), bytes.size());
  const std::array<std::uint64_t, 4> chain{words_[0], words_[1], part.low64, part.high64};
  const XXH128_hash_t whole = XXH3_128bits(chain.data(), sizeof chain);
  digest next;
  next.words_ = {whole.low64, whole.high64};
  return next;
}

digest digest::with(std::uint64_t number) const { return with(bytes_of(number)); }

std::string digest::hex() const {
  std::array<char, 33> text{};
  std::snprintf(text.data(), text.size(), "%016" PRIx64 "%016" PRIx64, words_[0], words_[1]);
  return text.data();
}

}  // namespace lanemalloc::detail
