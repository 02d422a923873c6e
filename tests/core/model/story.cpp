#include "core/model/story.hpp"

#include <algorithm>
#include <array>
#include <atomic>
#include <functional>
#include <lanemalloc/base/size_class.hpp>
#include <random>
#include <vector>

#include "core/model/audit.hpp"
#include "core/model/player.hpp"
#include "core/model/reference.hpp"

namespace lanemalloc::model {
namespace {

using detail::extent;
using detail::page_bytes;
using detail::rng;
using detail::size_class;

constexpr u32 launches_in_a_story = 12;
// No story comes near this, so in such a heap every NULL is false.
constexpr u32 ample_pages = 1U << 16;
// Above this, clearing and copying would take most of the time.
constexpr u64 largest_filled_bytes = 20'000;

template <class List>
auto any_of(rng& random, const List& choices) {
  return choices[random.below(static_cast<u32>(choices.size()))];
}

// Mostly sizes of which a slab has few, so that slabs fill up and retire within a launch.
u64 any_size(rng& random) {
  switch (random.below(8)) {
    case 0:
      return random.below(2) == 0 ? random.below(600) : 512 - random.below(32);
    case 1:
    case 2:
      return 1024 + random.below(3072);
    case 3:
    case 4:
      return 8192 + random.below(page_bytes);
    case 5:
      return page_bytes + random.below(8 * page_bytes);
    case 6:
      return u64{page_bytes} * (1 + random.below(3));
    default:
      return u64{page_bytes} * (1 + random.below(70));
  }
}

class story {
 public:
  story(u64 seed, totals& sum)
      : random_(static_cast<u32>(std::mt19937_64(seed)())),
        ceiling_(any_of(random_, std::array{6U, 16U, 40U, 70U, 140U, 400U, ample_pages})),
        card_(ceiling_),
        padding_(random_.below(4) == 0 ? detail::guard_bytes : 0),
        heap_(ceiling_, seed, padding_ != 0),
        expected_(heap_.map().page(0)),
        sizes_(1 + random_.below(4)),
        sum_(&sum) {
    any_width::wave_size = any_of(random_, std::array{1U, 1U, 1U, 2U, 2U, 3U, 5U, 8U});
    waves_ = 2 + random_.below(any_width::wave_size == 1 ? 12 : 5);
    if (random_.below(40) == 0) {
      any_width::wave_size = any_of(random_, std::array{32U, 64U});
      waves_ = 2;
    }
    shared_blocks_ = std::vector<std::atomic<live_block*>>(u64{lanes()} << random_.below(3));
    for (u64& bytes : sizes_) bytes = any_size(random_);
    choose_theme();
    for (const u64 bytes : sizes_) {
      if (bytes <= size_class::max_bytes && random_.below(16) == 0)
        move_cursors_near_wrap(class_of(bytes));
    }
  }
  story(const story&) = delete;
  story& operator=(const story&) = delete;
  ~story() { drop_blocks(); }

  void play() {
    const bool trims = random_.below(2) == 0;
    gives_up_early_ = random_.below(8) == 0;
    if (gives_up_early_) heap_.set_false_alarms(1 + random_.below(4));
    for (u32 turn = 0; turn < launches_in_a_story; ++turn) take_turn(trims);
    drain(100);
    set_card(ceiling_);
    heap_.set_ceiling(ceiling_);
    heap_.set_false_alarms(0);
    // Pages that the host mapped after the device had stopped waiting are found only by a trim.
    if (gives_up_early_) {
      launch(1, [&](player& /*self*/, rng& /*random*/, u32 /*lane*/) {
        trim({{0, heap_.range_pages()}});
      });
    }
    // Nothing may be lost: an empty heap serves one block as large as itself.
    const u64 refusals = expected_.refusals();
    const u32 pages = ceiling_ == ample_pages ? heap_.map().header()->top + 1 : ceiling_;
    probe((u64{pages} * page_bytes) - padding_, 1);
    require(is_near_wrap_ || expected_.refusals() == refusals,
            "an empty heap cannot serve all of itself");
    sum_->refusals += expected_.refusals();
    sum_->errors += expected_.errors() + expected_.overruns();
  }

 private:
  [[nodiscard]] u32 lanes() const { return waves_ * any_width::wave_size; }
  [[nodiscard]] u32 places() const { return static_cast<u32>(shared_blocks_.size()); }

  void set_card(u32 pages) { heap_.set_card_pages(card_ = pages); }

  void take_turn(bool trims) {
    if (ceiling_ != ample_pages && random_.below(8) == 0) set_card(1 + random_.below(ceiling_));
    const u32 choice = random_.below(8);
    if (choice < 4) trade(trims);
    if (choice == 4 || choice == 5) fill();
    if (choice >= 6) drain(random_.below(100));
    if (moves_memory_ && choice >= 6) jostle();
    if (random_.below(40) == 0) reset();
    if (trims && random_.below(4) == 0) trim_alone();
    if (random_.below(4) == 0) probe(any_size(random_), 1);
    if (random_.below(4) == 0 && ceiling_ != ample_pages) probe(any_of(random_, sizes_), 40);
  }

  // Some paths need sizes that would seldom meet by chance.
  void choose_theme() {
    if (ceiling_ > 140) return;
    const auto pages = [&](u32 most) { return u64{page_bytes} * (2 + random_.below(most)); };
    const u32 choice = random_.below(6);
    // The fast paths' slabs get half free while they are in use, and other lanes then search them.
    if (choice == 0 && any_width::wave_size > 2) {
      sizes_ = {512, 512, 512, 512, pages(2)};
      step_factor_ = 16;
    }
    // Memory is moved for the longer runs, while other lanes take the holes.
    moves_memory_ = choice == 1;
    if (moves_memory_) sizes_ = {page_bytes, pages(2), pages(ceiling_ / 4), pages(ceiling_ / 2)};
  }

  // As after 2^32 slabs of the class, less a few: its cursors are about to wrap.
  void move_cursors_near_wrap(size_class of) {
    is_near_wrap_ = true;
    using ring = detail::active_slab_ring<any_width, simulator::simulated_ring_slots>;
    const u32 round = 0U - simulator::simulated_ring_slots;
    for (u32 number = 0; number < detail::cursor_id::numbers; ++number) {
      const detail::cursor_id id(of, number);
      if (!id.exists()) continue;
      const ring moved(heap_.map(), id);
      moved.head() = {u64{round} << 32, round, round, 0, moved.head().is_admitted};
      std::fill_n(heap_.map().ring_slot(id.first_slot()), moved.size(),
                  detail::active_slab({}, moved.lap(round - 1)).word());
    }
  }

  // Passes a block on as a program would: the release pairs with the acquire of the next swap.
  owned_block swap(u32 place, owned_block fresh) {
    return owned_block(shared_blocks_[place].exchange(fresh.release(), std::memory_order_acq_rel));
  }

  // Every call, in any order, on blocks that pass from lane to lane. Lanes play the program's host
  // threads too, which trim and change the limit.
  void trade(bool trims) {
    const u32 most_steps = (1 + random_.below(6)) * step_factor_;
    const std::vector<extent> pieces = any_pieces();
    launch(lanes(), [&](player& self, rng& random, u32 /*lane*/) {
      for (u32 left = 1 + random.below(most_steps); left != 0; --left) {
        if (trims && random.below(lanes()) == 0) trim(pieces);
        if (trims && ceiling_ != ample_pages && random.below(8 * lanes()) == 0) {
          heap_.set_ceiling(ceiling_ - random.below(random.below(ceiling_)));
        }
        const u32 place = random.below(places());
        owned_block held = swap(place, nullptr);
        held = held ? use(self, random, std::move(held)) : obtain(self, random);
        self.free(swap(place, std::move(held)));
      }
    });
  }

  // One lane wants most of the free pages in a row. The others are never short, and so do not wait
  // for it: they go on taking the pages that it is moving, and may ask for growth ahead.
  void jostle() {
    const auto used = detail::used_pages_in(heap_.map().header()->page_totals);
    const u32 pages = 2 + ((card_ - std::min(card_, used + lanes())) * (4 + random_.below(4)) / 8);
    std::atomic<bool> is_over{false};  // it carries no data
    const bool asks_ahead = random_.below(2) == 0;
    launch(lanes(), [&](player& self, rng& random, u32 lane) {
      if (lane == 0) {
        self.free(self.malloc(u64{pages} * page_bytes));
        is_over.store(true, std::memory_order_relaxed);
      }
      for (u32 left = 64; left != 0 && !is_over.load(std::memory_order_relaxed); --left) {
        if (asks_ahead && random.below(lanes()) == 0) ask_ahead();
        self.free(self.malloc(page_bytes - padding_));
      }
    });
  }

  // As the lane does that passes the hint mark, which is once for each size of the heap.
  void ask_ahead() const {
    detail::control& header = *heap_.map().header();
    detail::host_source<any_width>(header.source_state)
        .anticipate(any_width::load(&header.frontier, detail::order::relaxed) + 1, {});
  }

  // Above the top, pages may be mapped and not yet adopted. A host may have listed those, or not.
  std::vector<extent> any_pieces() {
    const u32 above = random_.below(2) == 0 ? 40 : 0;
    const u32 end = std::clamp(heap_.map().header()->top + above, 2U, heap_.range_pages());
    std::vector<extent> pieces;
    for (u32 first = 0; first < end; first = pieces.back().end) {
      pieces.push_back({first, std::min(first + 1 + random_.below(end / 2), end)});
    }
    return pieces;
  }

  void trim(const std::vector<extent>& pieces) const {
    test_heap::maintenance(heap_.map())
        .trim(detail::wave<any_width>::active(), pieces.data(), static_cast<u32>(pieces.size()));
  }

  void trim_alone() {
    const std::vector<extent> pieces = any_pieces();
    launch(1, [&](player& /*self*/, rng& /*random*/, u32 /*lane*/) { trim(pieces); });
    const std::vector<bool> pinned = expected_.pinned(pieces.back().end);
    for (const extent& piece : pieces) {
      const bool may_stay =
          std::count(pinned.begin() + piece.first, pinned.begin() + piece.end, true) != 0;
      require(gives_up_early_ || is_near_wrap_ || may_stay || !heap_.is_mapped(piece.first),
              "trim left unused pages");
    }
  }

  // Whether a page above a hole is mapped, and yet not the heap's. It counts against the limit.
  [[nodiscard]] bool has_stranded_page() const {
    const detail::heap_map map = heap_.map();
    for (u32 page = heap_.host_side().mapped_pages; page < heap_.range_pages(); ++page) {
      if (!heap_.is_mapped(page)) continue;
      if (page >= map.header()->top) return true;
      if (detail::has_bit(*map.set_word(detail::decommitted_page_set, 0, page / 64), page % 64)) {
        return true;
      }
    }
    return false;
  }

  void reset() {
    drop_blocks();
    expected_.forget_blocks();
    launch(lanes(), [&](player& /*self*/, rng& /*random*/, u32 lane) {
      test_heap::maintenance(heap_.map()).reset(lane, lanes());
    });
  }

  void drop_blocks() {
    for (u32 place = 0; place < places(); ++place) swap(place, nullptr);
  }

  owned_block obtain(player& self, rng& random) const {
    const u64 bytes = any_of(random, sizes_);
    const u32 choice = random.below(16);
    if (choice == 0) return self.aligned_alloc(u64{1} << random.below(17), bytes);
    if (choice == 1 && bytes <= largest_filled_bytes) return self.calloc(bytes);
    return self.malloc(bytes);
  }

  owned_block use(player& self, rng& random, owned_block held) const {
    const u32 choice = random.below(16);
    const u64 bytes = any_of(random, sizes_);
    if (choice < 2 &&
        (std::min(bytes, held->bytes) <= largest_filled_bytes || random.below(16) == 0)) {
      return self.realloc(std::move(held), bytes);
    }
    if (choice == 2 && held->bytes > 1) {
      // Inside the block, and often where another could begin.
      const u64 unit = any_of(random, std::array<u64, 3>{1, detail::min_alignment, page_bytes});
      const u64 offset = random.below(static_cast<u32>(held->bytes)) / unit * unit;
      self.free_in_error(held->block + std::max<u64>(offset, 1));
    }
    if (choice == 3) self.free_in_error(heap_.map().page(heap_.range_pages() + random.below(64)));
    if (choice == 4 && padding_ != 0) {
      self.overrun_and_free(std::move(held));
    } else {
      self.free(std::move(held));
    }
    return nullptr;
  }

  // All lanes want one size and none frees, so a NULL needs a heap that ends up full.
  void fill() {
    const u64 bytes = any_of(random_, sizes_);
    const u64 refusals = expected_.refusals();
    launch(lanes(), [&](player& self, rng& /*random*/, u32 lane) {
      for (u32 place = lane; place < places(); place += lanes()) {
        owned_block held = swap(place, nullptr);
        swap(place, held ? std::move(held) : self.malloc(bytes));
      }
    });
    require(expected_.refusals() == refusals || !has_room(bytes),
            "lanes got NULL and left room in the heap");
  }

  // Nothing is allocated meanwhile, so a block that two lanes free must be freed exactly once.
  void drain(u32 percent) {
    std::vector<event> released;
    std::vector<void*> to_free;
    for (u32 place = 0; place < places(); ++place) {
      const owned_block held = random_.below(100) < percent ? swap(place, nullptr) : nullptr;
      if (!held) continue;
      require(held->is_painted(), "a live block was overwritten");
      released.push_back({event::kind::released, 0, reinterpret_cast<u64>(held->block)});
      to_free.push_back(held->block);
      if (random_.below(8) != 0) continue;
      released.push_back({event::kind::invalid_free});
      to_free.push_back(held->block);
      // Often the two stay neighbours, and so meet in one wave.
      if (random_.below(2) == 0)
        std::swap(to_free.back(), to_free[random_.below(static_cast<u32>(to_free.size()))]);
    }
    sum_->events += released.size();
    expected_.replay(std::move(released));
    launch(lanes(), [&](player& /*self*/, rng& /*random*/, u32 lane) {
      for (u64 index = lane; index < to_free.size(); index += lanes())
        heap_.device().free(to_free[index]);
    });
  }

  // For a lane that is alone, NULL is exact. It takes up to `most` blocks, and gives them back.
  void probe(u64 bytes, u32 most) {
    std::vector<owned_block> taken;
    launch(1, [&](player& self, rng& /*random*/, u32 /*lane*/) {
      do {
        taken.push_back(self.malloc(bytes));
      } while (taken.back() && taken.size() < most);
    });
    require(taken.back() || !has_room(bytes), "a lone lane got NULL beside room");
    launch(1, [&](player& self, rng& /*random*/, u32 /*lane*/) {
      for (owned_block& each : taken) self.free(std::move(each));
    });
  }

  [[nodiscard]] bool has_room(u64 bytes) const {
    if (gives_up_early_ || is_near_wrap_) return false;
    bytes = std::max<u64>(bytes, 1) + padding_;
    // A heap keeps what it has beyond its limit, but cannot map that elsewhere.
    const u32 mapped = heap_.host_side().mapped_pages;
    return expected_.has_room(bytes, mapped, mapped) ||
           expected_.has_room(bytes, std::min(card_, heap_.limit_pages()), heap_.range_pages());
  }

  void launch(u32 count, const std::function<void(player&, rng&, u32)>& part) {
    std::vector<player> players(count, player(heap_, clock_));
    const u32 salt = random_.below(~0U);
    heap_.launch(
        count,
        [&](u32 lane) {
          rng random = conformance::rng_for(lane, salt);
          part(players[lane], random, lane);
        },
        waves_);

    std::vector<event> history;
    for (const player& each : players) {
      require(each.fault() == nullptr, each.fault());
      history.insert(history.end(), each.history().begin(), each.history().end());
    }
    sum_->events += history.size();
    sum_->schedules += count > 1 ? 1 : 0;
    expected_.replay(std::move(history));
    audit(heap_.map(), expected_);
    require(gives_up_early_ || !has_stranded_page(), "pages that were mapped ahead are stranded");
    require(ceiling_ != ample_pages || gives_up_early_ || expected_.refusals() == 0,
            "NULL from an ample heap");
  }

  rng random_;
  u32 ceiling_;
  u32 card_;     // the most pages that the host will map for now
  u32 padding_;  // what a checked heap adds to each request
  bool moves_memory_ = false;
  // Lanes give up on the host so soon that any request may fail.
  bool gives_up_early_ = false;
  // A round that is closed late across a cursor's wrap can leave its reserved blocks idle.
  bool is_near_wrap_ = false;
  test_heap heap_;
  reference expected_;
  std::vector<u64> sizes_;  // few, so that lanes meet in the same slabs
  u32 waves_ = 0;
  u32 step_factor_ = 1;
  std::vector<std::atomic<live_block*>> shared_blocks_;
  std::atomic<u64> clock_ = 0;
  totals* sum_;
};

}  // namespace

void play_story(u64 seed, totals& sum) { story(seed, sum).play(); }

}  // namespace lanemalloc::model
