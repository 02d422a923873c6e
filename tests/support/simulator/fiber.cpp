// This file and the scheduler are built without sanitizers, since all lanes share their state. The
// sanitizers' entry points are weak symbols, and null where the program has none.
#include "support/simulator/fiber.hpp"

#include <sanitizer/asan_interface.h>
#include <sanitizer/tsan_interface.h>

#include <boost/context/fiber.hpp>
#include <cstddef>
#include <utility>

#pragma weak __asan_unpoison_memory_region
#pragma weak __sanitizer_start_switch_fiber
#pragma weak __sanitizer_finish_switch_fiber
#pragma weak __tsan_acquire
#pragma weak __tsan_release
#pragma weak __tsan_create_fiber
#pragma weak __tsan_destroy_fiber
#pragma weak __tsan_get_current_fiber
#pragma weak __tsan_switch_to_fiber

namespace lanemalloc::simulator {
namespace {

constexpr std::size_t stack_bytes = std::size_t{112} * 1024;

bool has_asan() { return &__sanitizer_start_switch_fiber != nullptr; }
bool has_tsan() { return &__tsan_create_fiber != nullptr; }

// Lends Boost a stack that the fiber owns.
struct borrowed_stack {
  unsigned char* bottom;

  [[nodiscard]] boost::context::stack_context allocate() const {
    boost::context::stack_context stack;
    stack.size = stack_bytes;
    stack.sp = bottom + stack_bytes;
    return stack;
  }
  static void deallocate(boost::context::stack_context& /*stack*/) {}
};

}  // namespace

struct fiber::contexts {
  contexts() : inside() {}
  ~contexts() {}  // NOLINT(modernize-use-equals-default): must leave the union's member alone

  alignas(64) unsigned char stack[stack_bytes];
  union {
    boost::context::fiber inside;
  };
  boost::context::fiber* outside = nullptr;

  const void* outside_bottom = nullptr;
  std::size_t outside_bytes = 0;
  void* tsan_inside = nullptr;
  void* tsan_outside = nullptr;
};

fiber::fiber(std::function<void()> body)
    : body_(std::move(body)), contexts_(std::make_unique<contexts>()) {
  contexts& own = *contexts_;
  if (has_tsan()) {
    own.tsan_outside = __tsan_get_current_fiber();
    own.tsan_inside = __tsan_create_fiber(0);
  }
  own.inside = boost::context::fiber(
      std::allocator_arg, borrowed_stack{own.stack}, [this, &own](boost::context::fiber&& outside) {
        own.outside = &outside;
        if (has_asan()) {
          __sanitizer_finish_switch_fiber(nullptr, &own.outside_bottom, &own.outside_bytes);
        }
        body_();
        ended_ = true;
        note_release(&own);
        suspend();
        return std::move(outside);
      });
}

fiber::~fiber() {
  // A body that is dropped has not released its accesses, so that is done in its name.
  if (has_tsan() && !ended_) {
    __tsan_switch_to_fiber(contexts_->tsan_inside, __tsan_switch_to_fiber_no_sync);
    note_release(contexts_.get());
    __tsan_switch_to_fiber(contexts_->tsan_outside, __tsan_switch_to_fiber_no_sync);
  }
  note_acquire(contexts_.get());
  if (has_tsan()) __tsan_destroy_fiber(contexts_->tsan_inside);
  if (has_asan()) __asan_unpoison_memory_region(contexts_->stack, stack_bytes);
}

void fiber::resume() {
  contexts& own = *contexts_;
  void* saved = nullptr;
  if (has_asan()) __sanitizer_start_switch_fiber(&saved, own.stack, stack_bytes);
  if (has_tsan()) __tsan_switch_to_fiber(own.tsan_inside, __tsan_switch_to_fiber_no_sync);
  own.inside = std::move(own.inside).resume();
  if (has_asan()) __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void fiber::suspend() {
  contexts& own = *contexts_;
  void* saved = nullptr;
  if (has_asan()) {
    __sanitizer_start_switch_fiber(ended_ ? nullptr : &saved, own.outside_bottom,
                                   own.outside_bytes);
  }
  if (has_tsan()) __tsan_switch_to_fiber(own.tsan_outside, __tsan_switch_to_fiber_no_sync);
  *own.outside = std::move(*own.outside).resume();
  if (has_asan()) __sanitizer_finish_switch_fiber(saved, nullptr, nullptr);
}

void note_release(void* token) {
  if (has_tsan()) __tsan_release(token);
}

void note_acquire(void* token) {
  if (has_tsan()) __tsan_acquire(token);
}

}  // namespace lanemalloc::simulator
