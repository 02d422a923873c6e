// An image is a header, and then the architecture's name, the machine code and the portable code.
// Only the magic and the versions are the same in every format. Numbers are little-endian.
#include "standalone/host/image.hpp"

#include <fmt/core.h>

#include <array>
#include <bit>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <lanemalloc/core/layout/layout.hpp>
#include <stdexcept>
#include <string_view>

#include "common/fs.hpp"
#include "standalone/runtime/protocol.hpp"

namespace lanemalloc::detail::standalone {
namespace {

constexpr std::string_view magic = "lanemalloc image";
constexpr u32 format_version = 1;
// An image holds the device's end of the heap, of host calls and of the loader. Before raising
// one of these, read "Version numbers" in docs/development.md: released images must still run.
constexpr std::array<u32, 4> versions{format_version, layout_version, rpc::call_protocol_version,
                                      program_protocol_version};
constexpr std::array parts{&program_code::architecture, &program_code::native,
                           &program_code::portable};

struct header {
  std::array<char, magic.size()> start;
  std::array<u32, 4> made_with;
  std::array<u64, parts.size()> part_bytes;
  u64 checksum;
};
static_assert(sizeof(header) == 64 && std::endian::native == std::endian::little);

// FNV-1a. A driver that is handed damaged code may crash.
u64 checksum_of(const program_code& code) {
  u64 sum = 0xcbf29ce484222325;
  for (const auto part : parts) {
    for (const unsigned char byte : code.*part) sum = (sum ^ byte) * 0x100000001b3;
    sum ^= (code.*part).size();
  }
  return sum;
}

}  // namespace

void write_image(const fs::path& path, const program_code& code) {
  header head{.start = {}, .made_with = versions, .part_bytes = {}, .checksum = checksum_of(code)};
  magic.copy(head.start.data(), magic.size());
  for (std::size_t at = 0; at < parts.size(); ++at) head.part_bytes[at] = (code.*parts[at]).size();

  std::ofstream file(path, std::ios::binary);
  const bool is_opened = file.is_open();
  file.write(reinterpret_cast<const char*>(&head), sizeof head);
  for (const auto part : parts) file << code.*part;
  if (is_opened) file.close();
  if (file) return;
  const std::string reason = std::strerror(errno);
  if (is_opened && fs::is_regular_file(fs::symlink_status(path))) fs::remove(path);
  throw std::runtime_error(fmt::format("cannot write {}: {}", path.string(), reason));
}

program_code read_image(const fs::path& path) {
  const auto refusal = [&](std::string_view why) {
    return std::runtime_error(fmt::format("{} {}", path.string(), why));
  };
  std::error_code failure;
  if (!fs::is_regular_file(path, failure)) {
    throw refusal(failure ? "cannot be read: " + failure.message() : "is not a regular file");
  }
  std::ifstream file(path, std::ios::binary);
  if (!file) throw refusal(fmt::format("cannot be read: {}", std::strerror(errno)));

  header head{};
  file.read(reinterpret_cast<char*>(&head), sizeof head);
  if (file.gcount() == 0) throw refusal("is empty");
  if (!magic.starts_with({head.start.data(), std::min<std::size_t>(file.gcount(), magic.size())})) {
    throw refusal("is not an image; make one with lanemalloc cc");
  }
  if (!file) throw refusal("is truncated");
  if (head.made_with != versions) {
    throw refusal("was made by another version of lanemalloc; build it again with lanemalloc cc");
  }

  program_code code;
  u64 rest = fs::file_size(path) - sizeof head;
  for (std::size_t at = 0; at < parts.size(); ++at) {
    if (head.part_bytes[at] > rest) throw refusal("is truncated");
    rest -= head.part_bytes[at];
    std::string& part = code.*parts[at];
    part.resize(head.part_bytes[at]);
    file.read(part.data(), std::ssize(part));
  }
  if (rest != 0 || checksum_of(code) != head.checksum) throw refusal("is damaged");
  return code;
}

}  // namespace lanemalloc::detail::standalone
