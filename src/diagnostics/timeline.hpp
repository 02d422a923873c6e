// What a profile keeps of the passing time, in a bounded space: a long run loses detail.
#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

namespace lanemalloc::detail {

// Times are in nanoseconds from the start of the profile, and never go back.
struct timeline_point {
  std::int64_t time = 0;
  std::uint64_t live_bytes = 0;
  std::uint64_t mapped_bytes = 0;
  std::uint64_t growths = 0;
  std::uint64_t trims = 0;
};

constexpr std::size_t most_timeline_entries = 4096;

// Of each stretch of time it keeps two points: that with the most live, and the last.
class timeline {
 public:
  void add(const timeline_point& point);
  [[nodiscard]] const std::vector<timeline_point>& points() const { return points_; }

 private:
  void merge(const timeline_point& point);

  std::int64_t stretch_ = 1000;
  std::vector<timeline_point> points_;
};

struct kernel_span {
  const std::string* name;
  std::int64_t begin;
  std::int64_t end;
  std::uint64_t launches;
};

// When each kernel used the heap. Launches of one kernel that lie close together share a span.
class kernel_spans {
 public:
  // That launch has used the heap from `time` until at most `until`.
  void add(const std::string& kernel, std::uint32_t launch, std::int64_t time, std::int64_t until);
  [[nodiscard]] const std::vector<kernel_span>& spans() const { return spans_; }

 private:
  struct latest {
    std::size_t span = most_timeline_entries + 1;  // none
    std::uint32_t launch = 0;
  };

  void coarsen(std::int64_t now);

  std::int64_t gap_ = 0;
  std::map<std::string, latest> by_kernel_;
  std::vector<kernel_span> spans_;
  // Of the last call.
  const latest* previous_ = nullptr;
  std::int64_t previous_time_ = 0;
};

}  // namespace lanemalloc::detail
