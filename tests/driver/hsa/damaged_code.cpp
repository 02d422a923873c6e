// usage: damaged_code CODE_OBJECT
//
// The reader of metadata refuses every truncation, and stays in bounds whatever one byte becomes.
#include <cstdio>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <string>
#include <vector>

#include "driver/hsa/metadata.hpp"

namespace {

enum class verdict { read, refused, misread };

// The copy has no slack, so that AddressSanitizer sees one byte too many.
verdict try_reading(const std::string& bytes) {
  const std::vector<char> exact(bytes.begin(), bytes.end());
  try {
    const auto code = lanemalloc::detail::hsa::describe_code_object({exact.data(), exact.size()});
    for (const auto& kernel : code.kernels) {
      for (const auto& parameter : kernel.parameters) {
        const std::uint64_t end = std::uint64_t{parameter.offset} + parameter.bytes;
        if (end > kernel.argument_bytes) return verdict::misread;
      }
    }
    return verdict::read;
  } catch (const std::runtime_error& refusal) {
    return std::string(refusal.what()).starts_with("lanemalloc: ") ? verdict::refused
                                                                   : verdict::misread;
  }
}

}  // namespace

int main(int count, char** words) {
  std::ifstream file(count == 2 ? words[1] : "", std::ios::binary);
  std::string whole(std::istreambuf_iterator<char>(file), {});
  int failures = 0;
  const auto expect = [&](bool holds, const char* what, std::size_t at) {
    if (!holds && ++failures < 10) std::printf("FAILED: %s, at byte %zu\n", what, at);
  };

  expect(try_reading(whole) == verdict::read, "the whole file is read", 0);
  for (std::size_t size = 0; size < whole.size(); ++size) {
    expect(try_reading(whole.substr(0, size)) == verdict::refused, "a part is refused", size);
  }
  // The headers and the metadata come first. The values are MessagePack's tags for long items.
  const std::size_t end = whole.find("amdhsa.version");
  int refusals = 0;
  for (std::size_t at = 0; at < end; ++at) {
    const char kept = whole[at];
    for (const char value : {'\0', '\x7f', '\xcf', '\xdb', '\xdf'}) {
      whole[at] = value;
      const verdict outcome = try_reading(whole);
      expect(outcome != verdict::misread, "damage is harmless or refused", at);
      refusals += outcome == verdict::refused ? 1 : 0;
    }
    whole[at] = kept;
  }
  expect(refusals > 1000, "damage is noticed", end);
  whole.replace(whole.find("amdhsa.kernels") + 14, 200, 200, '\x91');
  expect(try_reading(whole) == verdict::refused, "deep nesting is refused", 0);
  return failures == 0 ? 0 : 1;
}
