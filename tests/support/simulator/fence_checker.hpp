// Checks that each `order::fenced` operation has a fence that covers what it publishes.
#pragma once

#include <lanemalloc/base/config.hpp>
#include <lanemalloc/platform/memory_order.hpp>
#include <unordered_set>
#include <vector>

namespace lanemalloc::simulator {

enum class access_kind : unsigned char { load, store, update };

struct atomic_access {
  const void* word = nullptr;
  access_kind kind = access_kind::load;
  detail::order how = detail::order::relaxed;
};

// A fenced operation publishes only what its lane had written, acquired or been passed by a sync
// before its latest fence. So nothing of that kind may lie between the two. What may lie there is:
//
// - a relaxed load, which gains the lane nothing to pass on;
// - another fenced operation, since sharing the fence is their purpose;
// - a relaxed update of a counter: a word that every access of the launch so far has left relaxed.
//
// Plain writes are out of sight. The program is taken to have made some before each call.
class fence_checker {
 public:
  using order = detail::order;
  using u32 = detail::u32;

  explicit fence_checker(u32 lanes) : lanes_(lanes) {}

  void fence(u32 lane) {
    lanes_[lane].fault = nullptr;
    lanes_[lane].updated.clear();
  }
  void enter_call(u32 lane) { lanes_[lane].fault = no_fence; }
  void sync(u32 lane) { outdate(lane, "a fenced operation has no fence since a sync"); }

  // Returns the fault, or null.
  [[nodiscard]] const char* access(u32 lane, const atomic_access& made) {
    if (made.how != order::relaxed) ordered_words_.insert(made.word);
    if (made.how == order::fenced) return check(lanes_[lane]);
    if (made.how == order::acquire || made.how == order::acq_rel) {
      outdate(lane, "a fenced operation has no fence since an acquire");
    } else if (made.kind == access_kind::store) {
      outdate(lane, "a fenced operation has no fence since a store");
    } else if (made.kind == access_kind::update && lanes_[lane].fault == nullptr) {
      lanes_[lane].updated.push_back(made.word);
    }
    return nullptr;
  }

 private:
  static constexpr const char* no_fence = "a fenced operation has no fence in its call";

  struct since_fence {
    const char* fault = no_fence;  // that a fenced operation would be now
    std::vector<const void*> updated;
  };

  void outdate(u32 lane, const char* fault) {
    if (lanes_[lane].fault == nullptr) lanes_[lane].fault = fault;
  }

  [[nodiscard]] const char* check(const since_fence& lane) const {
    if (lane.fault != nullptr) return lane.fault;
    for (const void* word : lane.updated) {
      if (ordered_words_.contains(word)) return "a fenced operation has no fence since an update";
    }
    return nullptr;
  }

  std::vector<since_fence> lanes_;
  std::unordered_set<const void*> ordered_words_;
};

}  // namespace lanemalloc::simulator
