// An image is a header, and then the command that built it, the architecture's name, the machine
// code and the portable code. Numbers are little-endian. Every release keeps the header's size, its
// first three fields and the command in place, so that any of them can say how to rebuild an image.
#include "standalone/host/image.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cctype>
#include <cerrno>
#include <cstring>
#include <fstream>
#include <lanemalloc/base/config.hpp>
#include <stdexcept>
#include <string_view>

#include "common/digest.hpp"
#include "common/fs.hpp"

namespace lanemalloc::detail::standalone {
namespace {

constexpr std::string_view magic = "lanemalloc image";
constexpr u32 longest_command = 8192;
constexpr std::array parts{&program_code::architecture, &program_code::native,
                           &program_code::portable};

struct header {
  std::array<char, magic.size()> start;
  u32 version;
  u32 command_bytes;
  std::array<u64, parts.size()> part_bytes;
  digest checksum;  // a driver that is handed damaged code may crash
};
static_assert(sizeof(header) == 64 && std::endian::native == std::endian::little);

digest checksum_of(const program_code& code) {
  digest sum;
  for (const auto part : parts) sum = sum.with(code.*part);
  return sum;
}

// As a shell would read it.
std::string for_shell(std::string_view word) {
  const auto is_plain = [](char each) {
    return std::isalnum(static_cast<unsigned char>(each)) != 0 ||
           std::string_view("+,-./:=@_").find(each) != std::string::npos;
  };
  if (!word.empty() && std::ranges::all_of(word, is_plain)) return std::string(word);
  std::string text = "'";
  for (const char each : word) text += each == '\'' ? "'\\''" : std::string(1, each);
  return text + "'";
}

// The arguments are stored apart, each ending in a zero, and quoted only here. So whatever the file
// holds, the text is one call of `lanemalloc cc`.
std::string rebuild_command(std::string_view arguments, const fs::path& image) {
  const auto is_control = [](unsigned char each) { return each != 0 && std::iscntrl(each) != 0; };
  std::string text = "lanemalloc cc";
  if (!arguments.starts_with(std::string_view("--arch\0", 7)) || arguments.back() != 0 ||
      std::ranges::any_of(arguments, is_control)) {
    return text + " SOURCE... -o " + for_shell(image.native());
  }
  for (; !arguments.empty(); arguments.remove_prefix(arguments.find('\0') + 1)) {
    text += " " + for_shell(arguments.substr(0, arguments.find('\0')));
  }
  return text + " -o " + for_shell(image.native());
}

}  // namespace

void write_image(const fs::path& path, const program_code& code,
                 std::span<const std::string> words) {
  std::string command = std::string("--arch") + '\0' + code.architecture + '\0';
  for (const std::string& word : words) command += word + '\0';
  if (command.size() > longest_command) command.clear();
  header head{.start = {},
              .version = LANEMALLOC_ABI_VERSION,
              .command_bytes = static_cast<u32>(command.size()),
              .part_bytes = {},
              .checksum = checksum_of(code)};
  magic.copy(head.start.data(), magic.size());
  for (std::size_t at = 0; at < parts.size(); ++at) head.part_bytes[at] = (code.*parts[at]).size();

  std::ofstream file(path, std::ios::binary);
  const bool is_opened = file.is_open();
  file.write(reinterpret_cast<const char*>(&head), sizeof head) << command;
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
  std::string command(std::min(head.command_bytes, longest_command), '\0');
  file.read(command.data(), std::ssize(command));
  if (head.version != LANEMALLOC_ABI_VERSION) {
    throw refusal("was made by another version of lanemalloc; build it again with: " +
                  rebuild_command(command, path));
  }
  if (!file) throw refusal("is truncated");

  program_code code;
  u64 rest = fs::file_size(path) - sizeof head - command.size();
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
