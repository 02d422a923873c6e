// A heap's members, with addresses and streams as integers.

#include <nanobind/stl/function.h>
#include <nanobind/stl/map.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include <cstdint>
#include <lanemalloc/heap.hpp>
#include <map>
#include <optional>

#include "attach/make_room.hpp"
#include "attach/rendezvous.hpp"
#include "cuda/hooked_driver.hpp"
#include "driver/cuda/binding.hpp"
#include "driver/cuda/context.hpp"
#include "heap/option_table.hpp"
#include "heap/owner.hpp"
#include "module.hpp"
#include "relink/driver_call.hpp"

namespace lanemalloc::python {
namespace {

namespace cuda = detail::cuda;
using address = std::uintptr_t;

void* pointer(address value) { return reinterpret_cast<void*>(value); }

// Runs `work` in the context that a heap of the device would belong to.
template <class Work>
void on_device(int device, Work work) {
  const cuda::binding bound(cuda::start(device), device);
  const cuda::binding::scope inside(bound);
  inside.require();
  work();
}

// Null stands for all the streams of the context.
void wait_on(int device, address stream) {
  on_device(device, [&] {
    if (stream == 0) {
      cuda::check(LANEMALLOC_DRIVER(cuCtxSynchronize)(), "cuCtxSynchronize");
    } else {
      LANEMALLOC_CHECKED(cuStreamSynchronize, static_cast<CUstream>(pointer(stream)));
    }
  });
}

// For a request from the host that found no room.
void make_way(int device) {
  on_device(device, [] {
    detail::make_room(false);
    detail::hook_driver(false).release_pools();
  });
}

class bound_heap {
 public:
  // The shared heap. A reset of the device replaces that, so each call looks it up.
  explicit bound_heap(int device) : device_(detail::shared_heap(device).device()) {}

  bound_heap(int device, const std::map<std::string, std::string>& values) {
    options settings = options().device(device);
    for (const auto& [name, value] : values) settings.set(name, value);
    if (device != host_device && cuda::try_to_start(0).empty()) share_the_card();
    device_ = owned_.emplace(settings).device();
  }

  bound_heap(const bound_heap&) = delete;
  bound_heap& operator=(const bound_heap&) = delete;

  ~bound_heap() {
    const nb::gil_scoped_release released;
    owned_.reset();
  }

  [[nodiscard]] int device() const { return device_; }
  [[nodiscard]] const heap& get() const { return owned_ ? *owned_ : detail::shared_heap(device_); }

  [[nodiscard]] address malloc(std::size_t bytes) const {
    std::string why;
    void* block = try_malloc(get(), bytes, why);
    if (block == nullptr && detail::is_cuda_device(device_)) {
      make_way(device_);
      block = try_malloc(get(), bytes, why);
    }
    if (block != nullptr) return reinterpret_cast<address>(block);
    why = "no room for " + std::to_string(bytes) + " bytes" + (why.empty() ? "" : ": " + why);
    const nb::gil_scoped_acquire acquired;
    PyErr_SetString(PyExc_MemoryError, why.c_str());
    throw nb::python_error();
  }

  // Returns a block and its size, which may be more than `bytes`. Not for the shared heap.
  [[nodiscard]] std::pair<address, std::size_t> borrow(std::size_t bytes) const {
    const auto cached = detail::cache_of(get()).take(bytes);
    if (!cached) return {malloc(bytes), bytes};
    return {reinterpret_cast<address>(cached->address), cached->bytes};
  }

  void give_back(address block, std::size_t bytes) const {
    detail::cache_of(get()).add({pointer(block), bytes});
  }

  void wait(address stream) const {
    if (detail::is_cuda_device(device_)) wait_on(device_, stream);
    report_now();
  }

  void set_limit(const std::string& text) const {
    detail::settings wanted;
    detail::apply_option("limit", text, wanted);
    get().set_limit(detail::bytes_on(device_, wanted.limit.value_or(detail::memory_size{})));
  }

  [[nodiscard]] std::string start_profile(const std::string& path) const {
    std::string made =
        detail::ask(detail::owner_of(get()), &detail::heap_owner::start_profile, path.c_str());
    renew_handle();
    return made;
  }

  void stop_profile() const {
    detail::ask(detail::owner_of(get()), &detail::heap_owner::stop_profile);
    renew_handle();
    report_now();
  }

 private:
  // Graphs and all later launches find the new one.
  void renew_handle() const {
    if (owned_) return;
    detail::join_process_or_throw().advance_epoch();
    detail::shared_heap(device_);
  }

  std::optional<heap> owned_;
  int device_;
};

std::map<std::string, std::uint64_t> statistics_of(const bound_heap& self) {
  const statistics now = self.get().stats();
  return {{"live_bytes", now.live_bytes},           {"live_blocks", now.live_blocks},
          {"peak_bytes", now.peak_bytes},           {"mapped_bytes", now.mapped_bytes},
          {"limit_bytes", now.limit_bytes},         {"growths", now.growths},
          {"failed_requests", now.failed_requests}, {"invalid_frees", now.invalid_frees},
          {"damaged_blocks", now.damaged_blocks}};
}

std::vector<std::pair<address, std::size_t>> blocks_of(const bound_heap& self) {
  std::vector<std::pair<address, std::size_t>> all;
  for (const live_block& each : self.get().blocks()) {
    all.emplace_back(reinterpret_cast<address>(each.address), each.bytes);
  }
  return all;
}

void pack(const bound_heap& self, address blocks, address lengths, address offsets,
          std::size_t count, std::size_t element_bytes, std::size_t length_bytes,
          std::size_t offset_bytes, bool frees, const std::function<address(std::size_t)>& allocate,
          address stream) {
  ragged_rows rows;
  rows.blocks = pointer(blocks);
  rows.lengths = pointer(lengths);
  rows.offsets = pointer(offsets);
  rows.count = count;
  rows.element_bytes = element_bytes;
  rows.length_bytes = length_bytes;
  rows.offset_bytes = offset_bytes;
  rows.frees = frees;
  self.get().pack(
      rows, [&](std::size_t elements) { return pointer(allocate(elements)); }, pointer(stream));
  self.wait(stream);
}

void copy_to_host(const bound_heap& self, address to, address from, std::size_t bytes) {
  on_device(self.device(), [&] { LANEMALLOC_CHECKED(cuMemcpyDtoH, pointer(to), from, bytes); });
}

}  // namespace

void define_heaps(nb::module_& scope) {
  scope.attr("DEFAULT_DEVICE") = default_device;
  scope.attr("HOST_DEVICE") = host_device;
  scope.def("make_way", make_way, without_gil());
  scope.def(
      "context_id",
      [](int device) {
        std::uint64_t id = 0;
        on_device(device, [&] {
          id = detail::current_cuda_context().value_or(detail::device_context{}).id;
        });
        return id;
      },
      without_gil());

  using self = const bound_heap&;
  nb::class_<bound_heap>(scope, "Heap")
      .def(nb::init<int>(), without_gil())
      .def(nb::init<int, const std::map<std::string, std::string>&>(), without_gil())
      .def("device", &bound_heap::device)
      .def(
          "handle", [](self in) { return reinterpret_cast<address>(in.get().ref().handle()); },
          without_gil())
      .def("wait", &bound_heap::wait, without_gil())
      .def("stats", statistics_of, without_gil())
      .def("blocks", blocks_of, without_gil())
      .def(
          "verify", [](self in) { return in.get().verify(); }, without_gil())
      .def("malloc", &bound_heap::malloc, without_gil())
      .def("borrow", &bound_heap::borrow, without_gil())
      .def("give_back", &bound_heap::give_back, without_gil())
      .def(
          "free", [](self in, address block) { in.get().free(pointer(block)); }, without_gil())
      .def(
          "usable_size",
          [](self in, address block) { return in.get().usable_size(pointer(block)); },
          without_gil())
      .def(
          "trim", [](self in) { return in.get().trim(); }, without_gil())
      .def(
          "reset", [](self in) { in.get().reset(); }, without_gil())
      .def("set_limit", &bound_heap::set_limit, without_gil())
      .def("start_profile",
           [](self in, const nb::bytes& path) {
             const std::string given(path.c_str(), path.size());
             std::string made;
             {
               const nb::gil_scoped_release released;
               made = in.start_profile(given);
             }
             return nb::bytes(made.data(), made.size());
           })
      .def("stop_profile", &bound_heap::stop_profile, without_gil())
      .def("pack", pack, without_gil())
      .def("copy_to_host", copy_to_host, without_gil());
}

}  // namespace lanemalloc::python
