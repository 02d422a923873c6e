#include "heap/pack.hpp"

#include <algorithm>
#include <cstdint>
#include <limits>
#include <string>
#include <string_view>

#include "diagnostics/messages.hpp"
#include "heap/pack_task.hpp"

namespace lanemalloc::detail {

std::string_view pack_image();
std::string_view maintenance_code_objects();

namespace {

// A copying thread starts with a search of all the offsets, which this many chunks make up for.
constexpr u64 chunks_per_thread = 32;
// About what a large card runs at once. Below that, more threads are worth more searches.
constexpr u64 busy_card_threads = u64{1} << 18;

template <void (*Step)(const pack_task&, u64, u64)>
kernel pack_kernel(const char* name) {
  return {.image = pack_image(),
          .name = name,
          .on_host = [](const void* task) { Step(*static_cast<const pack_task*>(task), 0, 1); },
          .amd_images = maintenance_code_objects()};
}

[[noreturn]] void refuse_to_pack(const std::string& reason) {
  throw error("lanemalloc: cannot pack: " + reason);
}

void check_array(const void* array, std::size_t alignment, const std::string& name) {
  if (array == nullptr) refuse_to_pack(name + " is null");
  if (reinterpret_cast<std::uintptr_t>(array) % alignment != 0) {
    refuse_to_pack(name + " is not aligned to " + std::to_string(alignment) + " bytes");
  }
}

void check_request(const ragged_rows& rows) {
  if (rows.element_bytes == 0 || rows.element_bytes > std::numeric_limits<u32>::max()) {
    refuse_to_pack("an element must have at least 1 byte, and less than 4 GiB");
  }
  for (const std::size_t bytes : {rows.length_bytes, rows.offset_bytes}) {
    if (bytes != 4 && bytes != 8) refuse_to_pack("a length and an offset must have 4 or 8 bytes");
  }
  if (rows.count >> ((8 * rows.offset_bytes) - 1) != 0) {
    refuse_to_pack("there are more rows than an offset can count");
  }
  check_array(rows.offsets, rows.offset_bytes, "`offsets`");
  if (rows.count == 0) return;
  check_array(rows.blocks, sizeof(void*), "`blocks`");
  check_array(rows.lengths, rows.length_bytes, "`lengths`");
}

// An entry of an array of signed integers on the device, after the stream's work.
std::int64_t read_entry(driver& device, const void* array, std::size_t entry_bytes, u64 index,
                        void* stream) {
  const auto read = [&](auto value) -> std::int64_t {
    device.read_in_stream(&value, reinterpret_cast<device_address>(array) + (index * sizeof value),
                          sizeof value, stream);
    return value;
  };
  return entry_bytes == 4 ? read(std::int32_t{}) : read(std::int64_t{});
}

void queue_scan(driver& device, pack_task task, void* stream) {
  const auto queue_level = [&] {
    device.queue_threads(embedded_pack_kernels().scan, &task, task.tiles() * pack_task::wave_lanes,
                         stream);
  };
  for (queue_level(); task.tiles() > 1; queue_level()) task.item_rows *= pack_task::tile_items;
  task.goes_up = false;
  for (; task.item_rows != 0; task.item_rows /= pack_task::tile_items) queue_level();
}

// Waits for the scan, and throws if it found a fault.
std::size_t count_elements(driver& device, const ragged_rows& rows, void* stream) {
  const std::int64_t sum = read_entry(device, rows.offsets, rows.offset_bytes, rows.count, stream);
  if (sum < 0) {
    const u64 row = ~static_cast<u64>(sum);
    const std::int64_t block = read_entry(device, rows.blocks, sizeof(void*), row, stream);
    const std::int64_t length = read_entry(device, rows.lengths, rows.length_bytes, row, stream);
    refuse_to_pack(
        "row " + std::to_string(row) + ", at " + format_address(static_cast<std::uint64_t>(block)) +
        ", is not a live block of this heap with room for a length of " + std::to_string(length));
  }
  if (sum == (rows.offset_bytes == 4 ? packer<i32>::too_many : packer<long long>::too_many) ||
      static_cast<u64>(sum) > std::numeric_limits<std::ptrdiff_t>::max() / rows.element_bytes) {
    refuse_to_pack("there are too many elements for offsets of " +
                   std::to_string(rows.offset_bytes) + " bytes");
  }
  return static_cast<std::size_t>(sum);
}

}  // namespace

const pack_kernels& embedded_pack_kernels() {
  static const pack_kernels embedded{
      .scan = pack_kernel<scan_rows<single_lane, heap_ref>>("lanemalloc_pack_scan"),
      .copy = pack_kernel<copy_rows>("lanemalloc_pack_copy"),
      .free = pack_kernel<free_rows<heap_ref>>("lanemalloc_pack_free")};
  return embedded;
}

std::size_t pack_rows(driver& device, void* handle, const ragged_rows& rows,
                      const std::function<bool(std::size_t, void*&)>& allocate, void* stream) {
  check_request(rows);
  if (device.is_capturing(stream)) refuse_to_pack("the stream is being captured");
  pack_task task{.handle = handle,
                 .blocks = static_cast<void* const*>(rows.blocks),
                 .lengths = rows.lengths,
                 .offsets = rows.offsets,
                 .rows = rows.count,
                 .element_bytes = static_cast<u32>(rows.element_bytes),
                 .has_wide_lengths = rows.length_bytes == 8,
                 .has_wide_offsets = rows.offset_bytes == 8};
  queue_scan(device, task, stream);
  const std::size_t elements = count_elements(device, rows, stream);

  if (!allocate(elements, task.values)) return 0;
  task.value_bytes = elements * rows.element_bytes;
  if (elements != 0) {
    check_array(task.values, pack_task::chunk_bytes, "the memory for the values");
    const u64 chunks = ((task.value_bytes - 1) / pack_task::chunk_bytes) + 1;
    const u64 threads = std::max(chunks / chunks_per_thread, std::min(chunks, busy_card_threads));
    device.queue_threads(embedded_pack_kernels().copy, &task, threads, stream);
  }
  // A kernel of its own, since any number of threads may have been reading one block.
  if (rows.frees && rows.count != 0) {
    device.queue_threads(embedded_pack_kernels().free, &task, rows.count, stream);
  }
  return elements;
}

}  // namespace lanemalloc::detail
