#include "diagnostics/stats_file.hpp"

#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <array>
#include <cerrno>
#include <climits>
#include <cstdio>
#include <lanemalloc/heap.hpp>
#include <memory>
#include <optional>
#include <string_view>
#include <system_error>
#include <utility>

#include "diagnostics/messages.hpp"

namespace lanemalloc::detail {
namespace {

// Keys are only ever added, so the version stays.
constexpr std::string_view empty_document = "{\"version\": 1, \"heaps\": []}\n";
constexpr std::string_view blanks = " \t\r\n\xef\xbb\xbf";  // and a byte order mark

// The offset just after the last heap, or after the bracket if there is none. Empty unless the text
// is a complete file of version 1, in any layout.
std::optional<std::size_t> end_of_heaps(std::string_view text) {
  std::string outline;  // the text of the outermost object, less blanks and nested values
  std::optional<std::size_t> end;
  int depth = 0;
  bool is_in_string = false;
  bool is_escaped = false;
  for (std::size_t at = 0; at < text.size(); ++at) {
    const char next = text[at];
    if (is_in_string) {
      is_in_string = is_escaped || next != '"';
      is_escaped = !is_escaped && next == '\\';
      if (depth <= 1) outline += next;
      continue;
    }
    is_in_string = next == '"';
    if (next == ']' || next == '}') --depth;
    if (next == ']' && depth == 1 && outline.ends_with("\"heaps\":[")) {
      end = text.find_last_not_of(blanks, at - 1) + 1;
    }
    if (depth <= 1 && blanks.find(next) == std::string_view::npos) outline += next;
    if (next == '[' || next == '{') ++depth;
  }
  const bool is_ours = outline.find("\"version\":1,") != std::string::npos ||
                       outline.find("\"version\":1}") != std::string::npos;
  const bool is_whole = depth == 0 && outline.starts_with('{') && outline.ends_with('}');
  return is_ours && is_whole ? end : std::nullopt;
}

// The replacement for `text` from `end` on, with `heap` added.
std::string new_tail(std::string_view text, std::size_t end, const std::string& heap) {
  return (text[end - 1] == '[' ? "\n  " : ",\n  ") + heap + std::string(text.substr(end));
}

std::string document_of(const std::string& heap) {
  const std::size_t end = empty_document.find(']');
  return std::string(empty_document.substr(0, end)) + new_tail(empty_document, end, heap);
}

// Standard output or error, if that is where `path` leads.
std::FILE* standard_stream_at(const std::string& path) {
  struct stat named{};
  if (stat(path.c_str(), &named) != 0) return nullptr;
  for (std::FILE* const stream : {stdout, stderr}) {
    struct stat own{};
    if (fstat(fileno(stream), &own) == 0 && own.st_dev == named.st_dev &&
        own.st_ino == named.st_ino) {
      return stream;
    }
  }
  return nullptr;
}

// Every write goes to its end.
class appended_file {
 public:
  appended_file(std::string path, const char* mode)
      : path_(std::move(path)), file_(std::fopen(path_.c_str(), mode), std::fclose) {
    if (!file_) fail();
    std::setvbuf(file_.get(), nullptr, _IONBF, 0);
  }

  // Locks the file until it is closed.
  [[nodiscard]] bool lock() const { return TEMP_FAILURE_RETRY(flock(descriptor(), LOCK_EX)) == 0; }

  [[nodiscard]] std::string read() const {
    std::string text;
    std::array<char, 1 << 16> part{};
    for (ssize_t got = 1; got != 0; text.append(part.data(), got)) {
      got = pread(descriptor(), part.data(), part.size(), std::ssize(text));
      if (got < 0) fail();
    }
    return text;
  }

  void append(std::string_view text) const {
    if (std::fwrite(text.data(), 1, text.size(), file_.get()) != text.size()) fail();
  }

  // Replaces the file from `start` on. If that fails, restores it from `text`, its old contents.
  void replace_from(std::size_t start, const std::string& tail, std::string_view text) const {
    const auto rewrite = [&](std::string_view with) {
      if (ftruncate(descriptor(), static_cast<off_t>(start)) != 0) fail();
      append(with);
    };
    try {
      rewrite(tail);
    } catch (const error&) {
      rewrite(text.substr(start));
      throw;
    }
  }

 private:
  [[nodiscard]] int descriptor() const { return fileno(file_.get()); }

  [[noreturn]] void fail() const {
    throw error("lanemalloc: cannot write the statistics to " + path_ + ": " +
                std::generic_category().message(errno));
  }

  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_;
};

// Null if the heap has been added, and otherwise why not.
const char* try_to_add(const std::string& heap, const std::string& path, bool is_shared) {
  const appended_file file(path, "a+e");
  if (!file.lock() && is_shared) return "cannot be locked";
  const std::string text = file.read();
  if (text.find_first_not_of(blanks) == std::string::npos) {
    file.replace_from(0, document_of(heap), text);
    return nullptr;
  }
  const std::optional<std::size_t> end = end_of_heaps(text);
  if (!end) return "holds something other than lanemalloc's statistics";
  file.replace_from(*end, new_tail(text, *end, heap), text);
  return nullptr;
}

}  // namespace

std::string host_name() {
  std::array<char, HOST_NAME_MAX + 1> whole{};
  gethostname(whole.data(), HOST_NAME_MAX);
  std::string name = whole.data();
  std::erase_if(name, [](char each) { return each < '-' || each == '/' || each == '\\'; });
  return name;
}

void add_to_stats_file(const std::string& heap, const std::string& path) {
  // Opened again, a file would have a second offset, and the program's output would overwrite ours.
  if (std::FILE* const stream = standard_stream_at(path)) {
    std::fputs(document_of(heap).c_str(), stream);
    std::fflush(stream);
    return;
  }
  if (struct stat named{}; stat(path.c_str(), &named) == 0 && !S_ISREG(named.st_mode)) {
    appended_file(path, "ae").append(document_of(heap));
    return;
  }
  const char* const refusal = try_to_add(heap, path, true);
  if (refusal == nullptr) return;
  const std::string own = path + "." + host_name() + "-" + std::to_string(getpid());
  if (const char* const again = try_to_add(heap, own, false)) {
    throw error("lanemalloc: " + own + " " + again);
  }
  print_lines(path + " " + refusal + ", so the heap's are in " + own);
}

}  // namespace lanemalloc::detail
