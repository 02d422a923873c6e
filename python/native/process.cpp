// What holds for the whole process: the hooks, the other pools, and the library's messages.

#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <algorithm>
#include <atomic>
#include <cstdio>
#include <mutex>
#include <utility>
#include <vector>

#include "attach/rendezvous.hpp"
#include "common/error_text.hpp"
#include "common/immortal.hpp"
#include "cuda/hooked_driver.hpp"
#include "driver/cuda/api.hpp"
#include "heap/live_heaps.hpp"
#include "heap/option_table.hpp"
#include "module.hpp"

namespace lanemalloc::python {
namespace {

// The library's threads must not wait for the GIL, since its holder may be waiting for a kernel
// that waits for them. So messages are queued, and Python is asked to call back when it can.
struct message_queue {
  std::mutex mutex;
  std::vector<std::string> messages;
  std::uint64_t count = 0;  // of all that there have been
  bool is_call_pending = false;
  bool is_open = true;
};

// Python's, which stay for good. They are set as the package is imported.
nb::handle deliver_messages;
nb::handle release_caches;

constinit std::atomic<bool> shares_card{false};  // it carries no data

int call_deliver(void* /*unused*/) noexcept try {
  deliver_messages();
  return 0;
} catch (nb::python_error& failure) {
  failure.restore();
  return -1;
}

// Python is slow to notice a request from a thread that is not its main one, so `is_urgent` repeats
// it.
void ask_for_call(message_queue& queue, bool is_urgent) {
  if (queue.is_open && !queue.messages.empty() && (is_urgent || !queue.is_call_pending)) {
    queue.is_call_pending = Py_AddPendingCall(call_deliver, nullptr) == 0;
  }
}

void enqueue(const char* text) noexcept try {
  message_queue& queue = detail::immortal<message_queue>();
  const std::scoped_lock lock(queue.mutex);
  queue.messages.emplace_back(text);
  ++queue.count;
  ask_for_call(queue, false);
} catch (const std::bad_alloc&) {
  std::fprintf(stderr, "lanemalloc: %s\n", text);
}

std::vector<std::string> take_messages() {
  message_queue& queue = detail::immortal<message_queue>();
  const std::scoped_lock lock(queue.mutex);
  queue.is_call_pending = false;
  return std::exchange(queue.messages, {});
}

void call_again() {
  message_queue& queue = detail::immortal<message_queue>();
  const std::scoped_lock lock(queue.mutex);
  ask_for_call(queue, true);
}

void release_pools(int device, void* /*context*/) noexcept {
  const nb::gil_scoped_acquire acquired;
  try {
    release_caches(device);
  } catch (nb::python_error& failure) {
    if (failure.matches(PyExc_KeyboardInterrupt)) {
      PyErr_SetInterrupt();
    } else {
      failure.discard_as_unraisable(release_caches);
    }
  }
}

constexpr detail::pool python_pools{.release = release_pools, .context = nullptr};

void listen(detail::message_listener listener) {
  detail::join_process_or_throw().listen(listener);
  detail::hook_driver(false).listen(listener, listener != nullptr ? report_now : nullptr);
}

void start(nb::handle deliver, nb::handle release) {
  deliver_messages = deliver.inc_ref();
  release_caches = release.inc_ref();
  detail::set_message_listener(enqueue);
}

// From here on Python is not called, and messages go to standard error.
void stop() {
  report_now();
  if (shares_card.load(std::memory_order_relaxed)) {
    detail::hook_driver(false).remove_pool(python_pools);
    listen(nullptr);
  }
  detail::set_message_listener(nullptr);
  message_queue& queue = detail::immortal<message_queue>();
  const std::scoped_lock lock(queue.mutex);
  queue.is_open = false;
}

void install(const std::string& limit, bool checks) {
  if (const std::string why = detail::cuda::try_to_start(0); !why.empty()) {
    throw error("lanemalloc: there is no NVIDIA GPU whose kernels could be served: " + why);
  }
  // So that a bad variable is refused now, and not at the first launch.
  detail::read_settings({});
  detail::failure_text why{};
  if (!detail::join_process_or_throw().configure(limit.c_str(), checks, why))
    throw error(why.data());
  share_the_card();
  detail::hook_driver(false).keep_own_heap(true);
  detail::hook_driver(true);
}

void check_option(const std::string& name, const std::string& value) try {
  options().set(name, value);
} catch (const error& failure) {
  throw nb::value_error(detail::without_prefix(failure.what()));
}

}  // namespace

void report_now() noexcept {
  detail::live_heap::report_in_all();
  if (shares_card.load(std::memory_order_relaxed)) detail::join_process()->report();
  call_again();
}

void share_the_card() {
  if (shares_card.load(std::memory_order_relaxed)) return;
  listen(enqueue);
  if (!detail::hook_driver(false).add_pool(python_pools)) throw std::bad_alloc();
  shares_card.store(true, std::memory_order_relaxed);
}

void* try_malloc(const heap& from, std::size_t bytes, std::string& why) {
  message_queue& queue = detail::immortal<message_queue>();
  report_now();
  std::unique_lock lock(queue.mutex);
  const std::uint64_t before = queue.count;
  lock.unlock();
  if (void* const block = from.malloc(bytes)) return block;

  // A message that counts more than this request is about a kernel too, and stays.
  lock.lock();
  const auto fresh = std::min<std::uint64_t>(queue.count - before, queue.messages.size());
  const auto own = std::find_if(
      queue.messages.end() - static_cast<std::ptrdiff_t>(fresh), queue.messages.end(),
      [](const std::string& each) { return each.find(": 1 request failed") != std::string::npos; });
  if (own == queue.messages.end()) return nullptr;
  if (why.empty()) why = *own;
  queue.messages.erase(own);
  return nullptr;
}

void define_process(nb::module_& scope) {
  scope.def("start", start);
  scope.def("stop", stop, without_gil());
  scope.def("install", install, without_gil());
  scope.def("check_option", check_option);
  scope.def("take_messages", take_messages);
  scope.def("call_again", call_again);
  scope.def(
      "has_used_graphs", [] { return detail::hook_driver(false).has_used_graphs(); },
      without_gil());
  scope.def(
      "is_capturing", [] { return detail::hook_driver(false).is_capturing(); }, without_gil());
}

}  // namespace lanemalloc::python
