#include "support/simulator/scheduler.hpp"

#include <algorithm>
#include <cstdlib>
#include <lanemalloc/base/bits.hpp>
#include <memory>
#include <queue>
#include <random>
#include <stdexcept>
#include <string>
#include <vector>

#include "support/simulator/fence_checker.hpp"
#include "support/simulator/fiber.hpp"
#include "support/simulator/program_counter.hpp"

namespace lanemalloc::simulator {
namespace {

using detail::bit_at;
using detail::lowest_bit;

// Far beyond any test, so reaching it means that some loop will never end.
constexpr u64 most_steps_without_a_finished_thread = 200'000'000;

// Above any wait for a simulated host that is running, and below the bound on waiting for a pass.
constexpr u64 longest_lockstep_wait_ns = 2'000'000'000;

enum class doing : unsigned char { accessing, pausing, converging, meeting };

struct lane {
  std::unique_ptr<fiber> stack;
  u32 wave = 0;
  u32 index = 0;
  bool has_fenced = false;  // since it last suspended
  bool stays_in_call = false;

  // What the lane asked for when it last suspended, and the answer.
  doing state = doing::accessing;
  atomic_access access;
  u64 sleep_ns = 0;
  const void* call_site = nullptr;
  meeting kind = meeting::sync;
  u64 path = 0;  // a hash of the lines through which the lane came to its meeting
  u64 lanes = 0;
  u32 value = 0;
  u32 from = 0;
  u64 result = 0;
};

struct wave {
  u64 converging = 0;
  u64 meeting = 0;
  u64 awake = 0;  // lanes with a turn to come
  program_counter counter;
};

class machine {
 public:
  machine(const launch_plan& plan, const std::function<void(u32)>& kernel,
          const std::function<void()>& host)
      : plan_(plan),
        random_(plan.seed * 0x9e3779b97f4a7c15),
        fences_((plan.resident_waves * plan.wave_size) + 1) {
    // The seed also decides how often lanes stall, and how often a wave stays apart.
    stall_one_in_ = 1U << (5 + roll(8));
    split_one_in_ = 1U << (2 + roll(10));
    const u32 resident = std::min(plan.threads, plan.resident_waves * plan.wave_size);
    unfinished_ = resident;
    lanes_.resize(resident + (host ? 1 : 0));
    waves_.resize(plan.resident_waves + 1);
    for (u32 id = 0; id < resident; ++id) {
      start(id, id / plan.wave_size, id % plan.wave_size, [this, id, resident, &kernel] {
        for (u32 thread = id; thread < plan_.threads; thread += resident) {
          kernel(thread);
          steps_ = 0;
        }
      });
    }
    if (!host) return;
    start(resident, plan.resident_waves, 0, [this, &host] {
      while (unfinished_ != 0) {
        host();
        sleep_for(1000 + roll(50'000));
      }
      host();
    });
  }

  void run() {
    while (!turns_.empty()) {
      now_ = turns_.top().time;
      running_ = turns_.top().owner;
      turns_.pop();
      if (!waves_[running_->wave].counter.admits(bit_at(running_->index))) continue;
      running_->stack->resume();
      if (++steps_ > most_steps_without_a_finished_thread) fault_ = "livelock";
      if (fault_ == nullptr) check_fences(*running_);
      if (fault_ == nullptr) park(*running_);
      if (fault_ == nullptr && unfinished_ != 0 && !is_any_lane_awake()) fault_ = "deadlock";
      if (fault_ != nullptr) {
        throw std::runtime_error(std::string(fault_) + ", with seed " + std::to_string(plan_.seed));
      }
    }
  }

  lane& running() { return *running_; }
  [[nodiscard]] bool is_in_lockstep() const { return plan_.in_lockstep; }
  [[nodiscard]] u32 number() const { return static_cast<u32>(plan_.seed); }
  u32 roll(u32 bound) { return static_cast<u32>(((random_() >> 32) * bound) >> 32); }

  u64 access_time() {
    return roll(stall_one_in_) == 0 ? u64{1000} << roll(roll(64) == 0 ? 16 : 9) : roll(400);
  }

  u64 suspend(doing next) {
    lane& self = *running_;
    self.state = next;
    self.stack->suspend();
    return self.result;
  }

 private:
  struct turn {
    u64 time;
    lane* owner;
    bool operator<(const turn& other) const {
      return time != other.time ? time > other.time : owner > other.owner;
    }
  };

  void start(u32 id, u32 wave_id, u32 index, std::function<void()> body) {
    lanes_[id].wave = wave_id;
    lanes_[id].index = index;
    lanes_[id].stack = std::make_unique<fiber>(std::move(body));
    wake(lanes_[id], roll(1000));
  }

  void wake(lane& sleeper, u64 after_ns) {
    waves_[sleeper.wave].awake |= bit_at(sleeper.index);
    turns_.push({now_ + after_ns, &sleeper});
  }

  [[nodiscard]] bool is_any_lane_awake() const { return turns_.size() > waves_.back().awake; }

  lane& member(const lane& of, u32 index) { return lanes_[(of.wave * plan_.wave_size) + index]; }

  // The checker allocates, so it runs between turns: on a lane's own stack, ThreadSanitizer would
  // take that for the lane's accesses.
  void check_fences(lane& self) {
    const u32 id = (self.wave * plan_.wave_size) + self.index;
    if (self.has_fenced) fences_.fence(id);
    if (self.state == doing::converging) fences_.enter_call(id);
    if (self.state == doing::meeting && self.kind == meeting::sync) fences_.sync(id);
    if (self.access.word != nullptr) fault_ = fences_.access(id, self.access);
    self.has_fenced = false;
    self.access.word = nullptr;
  }

  void park(lane& self) {
    wave& own = waves_[self.wave];
    own.awake &= ~bit_at(self.index);
    if (self.stack->has_ended()) {
      if (self.wave != plan_.resident_waves) --unfinished_;
    } else if (self.state == doing::accessing || self.state == doing::pausing) {
      wake(self, self.sleep_ns);
    } else if (self.state == doing::converging) {
      own.converging |= bit_at(self.index);
    } else {
      own.meeting |= bit_at(self.index);
      try_meeting(self);
    }
    if (plan_.in_lockstep) pass_counter(self);
    if (own.converging == 0) return;
    if (own.awake == 0 || (!plan_.in_lockstep && roll(split_one_in_) == 0)) let_through(self);
  }

  // A loop need not pause, so now and then any access is taken for the start of one.
  void pass_counter(const lane& self) {
    wave& own = waves_[self.wave];
    if (self.state == doing::pausing ||
        (self.state == doing::accessing && own.counter.is_free() && roll(64) == 0)) {
      own.counter.take(bit_at(self.index), now_);
    }
    if (self.state == doing::meeting) own.counter.share(self.lanes);
    for (u64 rest = own.counter.unmask(own.awake); rest != 0; rest &= rest - 1) {
      wake(member(self, lowest_bit(rest)), roll(8));
    }
    if ((own.counter.masked() | own.converging) != 0 &&
        own.counter.kept_for(now_) > longest_lockstep_wait_ns) {
      fault_ = "hang: a lane goes on waiting while others of its wave cannot run";
    }
  }

  // Lets go one waiting lane, and all that wait at the same place.
  void let_through(const lane& of) {
    wave& own = waves_[of.wave];
    u64 in_call = 0;
    for (u64 rest = own.converging; rest != 0; rest &= rest - 1) {
      if (member(of, lowest_bit(rest)).stays_in_call) in_call |= bit_at(lowest_bit(rest));
    }
    const u64 candidates = in_call != 0 ? in_call : own.converging;
    const u32 chosen = detail::select_bit(candidates, roll(detail::count_bits(candidates)));
    u64 together = 0;
    for (u64 rest = own.converging; rest != 0; rest &= rest - 1) {
      if (member(of, lowest_bit(rest)).call_site == member(of, chosen).call_site) {
        together |= bit_at(lowest_bit(rest));
      }
    }
    own.converging &= ~together;
    for (u64 rest = together; rest != 0; rest &= rest - 1) {
      member(of, lowest_bit(rest)).result = together;
      member(of, lowest_bit(rest)).stays_in_call = false;
      wake(member(of, lowest_bit(rest)), 0);
    }
  }

  void try_meeting(const lane& last) {
    wave& own = waves_[last.wave];
    if ((last.lanes & bit_at(last.index)) == 0) fault_ = "a lane is not in its own mask";
    if ((own.meeting & last.lanes) != last.lanes) return;
    u64 votes = 0;
    for (u64 rest = last.lanes; rest != 0; rest &= rest - 1) {
      const lane& other = member(last, lowest_bit(rest));
      if (other.lanes != last.lanes) return;
      if (other.path != last.path) fault_ = "lanes of one mask came from different lines";
      if (other.kind != last.kind) fault_ = "lanes met in different operations";
      if (other.value != 0) votes |= bit_at(other.index);
    }
    own.meeting &= ~last.lanes;
    for (u64 rest = last.lanes; rest != 0; rest &= rest - 1) {
      lane& each = member(last, lowest_bit(rest));
      each.result = votes;
      if (each.kind == meeting::match) each.result = matches(each);
      if (each.kind == meeting::shuffle) each.result = shuffled(each);
      wake(each, roll(8));
    }
  }

  u64 matches(const lane& self) {
    u64 same = 0;
    for (u64 rest = self.lanes; rest != 0; rest &= rest - 1) {
      if (member(self, lowest_bit(rest)).value == self.value) same |= bit_at(lowest_bit(rest));
    }
    return same;
  }

  u64 shuffled(const lane& self) {
    if (self.from < 64 && (self.lanes & bit_at(self.from)) != 0)
      return member(self, self.from).value;
    fault_ = "a shuffle reads a lane outside its mask";
    return 0;
  }

  launch_plan plan_;
  // A type of this file's own. Of one that a test used too, the linker might keep the copy that is
  // built with ThreadSanitizer, which would see every lane race on it.
  std::linear_congruential_engine<u64, 0xd1342543de82ef95, 0x5c4ed01e, 0> random_;
  fence_checker fences_;
  u32 stall_one_in_ = 0;
  u32 split_one_in_ = 0;
  std::vector<lane> lanes_;  // the host, if there is one, comes last, in a wave of its own
  std::vector<wave> waves_;
  std::priority_queue<turn> turns_;
  lane* running_ = nullptr;
  u64 now_ = 0;
  u64 steps_ = 0;
  u32 unfinished_ = 0;
  const char* fault_ = nullptr;
};

machine* current = nullptr;

}  // namespace

bool is_lockstep_the_default() { return std::getenv("LANEMALLOC_TEST_LOCKSTEP") != nullptr; }

void launch(const launch_plan& plan, const std::function<void(u32)>& kernel,
            const std::function<void()>& host) {
  machine simulated(plan, kernel, host);
  current = &simulated;
  simulated.run();
  current = nullptr;
}

u32 lane_index() { return current->running().index; }
u32 wave_index() { return current->running().wave; }
u32 launch_number() { return current->number(); }
u32 random_word() { return current->roll(~0U); }
bool is_in_lockstep() { return current->is_in_lockstep(); }
void stay_in_call() { current->running().stays_in_call = true; }

void take_time() {
  current->running().sleep_ns = current->access_time();
  current->suspend(doing::accessing);
}

void begin_access(const atomic_access& next) {
  current->running().access = next;
  take_time();
}

void sleep_for(u32 ns) {
  current->running().sleep_ns = ns;
  current->suspend(doing::pausing);
}

__attribute__((noinline)) u64 converge() {
  current->running().call_site = __builtin_return_address(0);
  return current->suspend(doing::converging);
}

void note_call_site(const char* file, u32 line) {
  u64& path = current->running().path;
  path = (path ^ reinterpret_cast<u64>(file) ^ (u64{line} << 48)) * 0x9e3779b97f4a7c15 + line;
}

u64 meet(meeting kind, u64 lanes, u32 value, u32 from) {
  lane& self = current->running();
  self.kind = kind;
  self.lanes = lanes;
  self.value = value;
  self.from = from;
  // Only a sync orders memory. Its token is the record of the first lane.
  lane* const first = &self - self.index + lowest_bit(lanes);
  if (kind == meeting::sync) note_release(first);
  const u64 result = current->suspend(doing::meeting);
  if (kind == meeting::sync) note_acquire(first);
  self.path = 0;
  return result;
}

void note_release_fence() { current->running().has_fenced = true; }

}  // namespace lanemalloc::simulator
