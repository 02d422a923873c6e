#include "heap/heap_plan.hpp"

#include <algorithm>
#include <lanemalloc/core/debug/quarantine.hpp>
#include <lanemalloc/heap.hpp>
#include <string>

#include "common/address_space.hpp"
#include "common/sizes.hpp"

namespace lanemalloc::detail {
namespace {

constexpr std::uint64_t start_bytes = 16 * mebibyte;

static_assert(sizeof(quarantine_rings) <= smallest_granule);

[[noreturn]] void refuse(const std::string& reason) { throw error("lanemalloc: " + reason); }

// A region that cannot grow takes its memory from the program for good. So it is as large as the
// user said, short of filling the device, and otherwise leaves most of the memory alone.
std::uint64_t fixed_region_bytes(bool limit_given, std::uint64_t limit, std::uint64_t reserve,
                                 std::uint64_t free) {
  if (limit_given) return std::max(reserve, std::min(limit, free / 8 * 7));
  return reserve != 0 ? std::max(reserve, start_bytes) : free / 4;
}

}  // namespace

void require_limit(std::uint64_t bytes, std::uint64_t least) {
  if (bytes >= least) return;
  refuse("limit (" + format_size(bytes) + ") is too small: a heap needs at least " +
         format_size(least) + "; raise LANEMALLOC_LIMIT or the `limit` option");
}

heap_limit heap_plan::valid_limit(std::uint64_t bytes) const {
  require_limit(bytes, least_limit);
  const auto mappable = [this](std::uint64_t some) {
    return some / cost.granule() * cost.granule();
  };
  const std::uint64_t wanted = mappable(std::min(bytes, most_limit));
  if (wanted <= range_bytes) return {.bytes = wanted};
  return {.bytes = mappable(range_bytes), .cause = limiting_factor::address_space};
}

heap_plan plan_heap(const settings& chosen, driver& device) {
  if (chosen.is_on_host && !device.place_blocks_on_host()) {
    refuse(
        "this device cannot map host memory into a heap, as a process heap and "
        "LANEMALLOC_PLACEMENT=host need; that takes an NVIDIA driver for CUDA 12.2 or later");
  }
  const std::uint64_t granule = device.granule();
  const footprint cost(granule, chosen.check);
  const memory_totals memory = device.totals();
  const std::uint64_t most = std::min(memory.total, cost.total(max_pages));

  // The default limit is lower for pinned host memory: the system kills processes before it
  // refuses.
  const bool is_gpu = device.device() != host_device;
  const bool is_pinned = is_gpu && (chosen.is_on_host || device.is_integrated());
  const bool has_card = is_gpu && !is_pinned;
  std::uint64_t usual = has_card ? std::min(most, memory.total - headroom(memory.total)) : most;
  if (is_pinned) usual = std::min(most, memory.total / 2);
  // An explicit reserve raises the default limit.
  if (chosen.reserve) usual = std::max(usual, chosen.reserve->on_device_with(memory.total));
  std::uint64_t limit = chosen.limit ? chosen.limit->on_device_with(memory.total) : usual;
  std::uint64_t reserve = chosen.reserve ? chosen.reserve->on_device_with(memory.total) : 0;
  if (reserve > most) {
    refuse("reserve (" + format_size(reserve) + ") is more than a heap on this device can have (" +
           format_size(most) + "); lower LANEMALLOC_RESERVE or the `reserve` option");
  }
  if (reserve > limit) {
    refuse("reserve (" + format_size(reserve) + ") is above limit (" + format_size(limit) +
           "); see LANEMALLOC_RESERVE and LANEMALLOC_LIMIT, or the options of those names");
  }
  // A fixed region gives up one granule to its alignment.
  const std::uint64_t slack = device.maps_on_demand() ? 0 : granule;
  const std::uint64_t smallest = cost.total(1) + slack;
  std::uint64_t range = affordable_addresses(most, chosen.limit ? limit : 0);
  if (range < reserve) range = affordable_addresses(most, round_up(reserve, granule));
  heap_plan plan{.cost = cost, .least_limit = smallest, .most_limit = most, .range_bytes = range};
  plan.limit = plan.valid_limit(limit);
  plan.limit.leaves_headroom = has_card && !chosen.limit;
  limit = plan.limit.bytes;
  if (range < std::max(smallest, reserve)) {
    refuse("the process has too little address space left for a heap of " +
           format_size(std::max(smallest, reserve)) + "; raise `ulimit -v`");
  }

  // With 4,096 pieces, a full heap that is a fifth free has enough whole ones to map elsewhere.
  const auto piece_of = [&](std::uint64_t count) {
    const std::uint64_t share =
        device.maps_on_demand() ? std::min(limit, memory.free) / count : largest_piece;
    return round_up(std::clamp<std::uint64_t>(share, 1, largest_piece), granule);
  };
  plan.piece_bytes = std::max(piece_of(32), round_up(start_bytes, granule));
  plan.small_piece_bytes = piece_of(4096);
  const std::uint64_t least_piece = round_up(limit / device.most_pieces(), granule);
  plan.piece_bytes = std::max(plan.piece_bytes, least_piece);
  plan.small_piece_bytes = std::max(plan.small_piece_bytes, least_piece);

  if (!device.maps_on_demand()) {
    const std::uint64_t region =
        fixed_region_bytes(chosen.limit.has_value(), limit, reserve, memory.free);
    plan.least_pages = plan.start_pages = plan.range_pages =
        cost.pages_within(std::max(region, smallest) - slack);
    plan.limit = {.bytes = cost.total(plan.range_pages)};
    return plan;
  }

  plan.is_watched = device.hides_growth() && !chosen.reserve;
  if (plan.is_watched) {
    reserve = std::min(limit, fixed_region_bytes(chosen.limit.has_value(), limit, 0, memory.free));
  }
  const auto pages_near = [&](std::uint64_t bytes) {
    return cost.pages_within(std::clamp<std::uint64_t>(round_up(bytes, granule), smallest, limit));
  };
  plan.least_pages = pages_near(reserve);
  plan.start_pages = pages_near(std::max(reserve, start_bytes));
  plan.reserved_pages = reserve == 0 ? 0 : plan.start_pages;
  // Holes take addresses and no memory.
  const std::uint64_t with_holes = std::min(2 * range, cost.total(max_pages));
  plan.range_pages =
      cost.pages_within(affordable_addresses(with_holes, 0) == with_holes ? with_holes : range);
  return plan;
}

}  // namespace lanemalloc::detail
