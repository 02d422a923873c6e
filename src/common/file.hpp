// An open file.
#pragma once

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <optional>
#include <string>
#include <string_view>

namespace lanemalloc::detail {

class file {
 public:
  // Takes what `open` returned. If that failed, so does every member.
  explicit file(int descriptor) : descriptor_(descriptor) {}
  file(const file&) = delete;
  file& operator=(const file&) = delete;
  ~file() {
    if (descriptor_ >= 0) close(descriptor_);
  }

  [[nodiscard]] int descriptor() const { return descriptor_; }

  // Only of a regular file: to read a pipe would take its bytes from their real reader.
  [[nodiscard]] std::optional<std::string> contents() const {
    struct stat facts{};
    if (descriptor_ < 0 || fstat(descriptor_, &facts) != 0 || !S_ISREG(facts.st_mode))
      return std::nullopt;
    std::string bytes(static_cast<std::size_t>(facts.st_size), '\0');
    const bool is_whole = transfer(bytes.size(), [&](std::size_t done) {
      return pread(descriptor_, &bytes[done], bytes.size() - done, static_cast<off_t>(done));
    });
    return is_whole ? std::optional(std::move(bytes)) : std::nullopt;
  }

  [[nodiscard]] bool write(std::string_view bytes) const {
    return transfer(bytes.size(), [&](std::size_t done) {
      return ::write(descriptor_, &bytes[done], bytes.size() - done);
    });
  }

 private:
  template <class Step>
  static bool transfer(std::size_t bytes, Step step) {
    for (std::size_t done = 0; done < bytes;) {
      const ssize_t moved = step(done);
      if (moved > 0) {
        done += static_cast<std::size_t>(moved);
      } else if (moved == 0 || errno != EINTR) {
        return false;
      }
    }
    return true;
  }

  int descriptor_;
};

// Nothing unless it is a regular file that can be read.
inline std::optional<std::string> read_file(const char* path) {
  struct stat facts{};
  if (path == nullptr || stat(path, &facts) != 0 || !S_ISREG(facts.st_mode)) return std::nullopt;
  return file(open(path, O_RDONLY | O_CLOEXEC)).contents();
}

}  // namespace lanemalloc::detail
