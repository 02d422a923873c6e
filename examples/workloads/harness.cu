#include <sys/time.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <chrono>
#include <csignal>
#include <cstdio>
#include <string_view>

#include "harness.hpp"

namespace workloads {
namespace {

constexpr std::size_t mebibyte = std::size_t{1} << 20;

struct settings {
  const example* chosen = nullptr;
  std::size_t size = 0;
  std::size_t limit_seconds = 10;
  bool wants_gpu = true;
};

std::size_t parse_count(const std::string& text, const std::string& what, std::size_t most) {
  std::size_t count = 0;
  const char* const end = text.data() + text.size();
  if (std::from_chars(text.data(), end, count).ptr != end || count == 0 || count > most) {
    throw std::invalid_argument(what + " must be a whole number from 1 to " + std::to_string(most) +
                                ", not '" + text + "'");
  }
  return count;
}

settings parse_arguments(std::initializer_list<example> examples, int argc, char** argv) {
  if (argc < 2) throw std::invalid_argument("name an example");
  settings result;
  for (const example& known : examples) {
    if (std::string_view(argv[1]) == known.name) result.chosen = &known;
  }
  if (result.chosen == nullptr) {
    throw std::invalid_argument(std::string("there is no example '") + argv[1] + "'");
  }
  const example& chosen = *result.chosen;
  for (int index = 2; index < argc; ++index) {
    const std::string word = argv[index];
    if (word == "--cpu") {
      result.wants_gpu = false;
    } else if (word == "--time-limit") {
      result.limit_seconds = parse_count(++index < argc ? argv[index] : "", "--time-limit", 86'400);
    } else if (word.substr(0, 2) != "--" && result.size == 0) {
      result.size = parse_count(word, std::string("the number of ") + chosen.unit, 1'000'000'000);
    } else {
      throw std::invalid_argument("unexpected argument '" + word + "'");
    }
  }
  if (result.size == 0) result.size = chosen.default_size;
  return result;
}

// Only the end of its process stops a kernel, so what is to be said then is made ready beforehand.
std::array<char, 128> last_words;
volatile std::sig_atomic_t last_status;

void cut_off(int) {
  const std::string_view text = last_words.data();
  _exit(write(STDOUT_FILENO, text.data(), text.size()) < 0 ? 1 : last_status);
}

// Zero cancels it.
void set_alarm(double seconds) {
  const auto microseconds = static_cast<long>(seconds * 1e6);
  const itimerval once{{0, 0}, {microseconds / 1'000'000, microseconds % 1'000'000}};
  std::signal(SIGALRM, cut_off);
  setitimer(ITIMER_REAL, &once, nullptr);
}

struct form {
  const char* name;
  std::function<void(const problem&, trial&)> run;
  bool may_be_cut_off;
};

// The first run has to get its memory from the system. Up to five more follow, if they are quick.
void measure(const form& way, const machine& where, const problem& tiny, const problem& full,
             std::size_t limit_seconds) {
  std::snprintf(last_words.data(), last_words.size(), "  %-22s over %zu s, so not checked\n",
                way.name, limit_seconds);
  last_status = way.may_be_cut_off ? 0 : 1;
  const auto run_once = [&](const problem& input) {
    trial attempt(where, static_cast<double>(limit_seconds));
    way.run(input, attempt);
    const std::string fault = attempt.fault(input.expected);
    if (!fault.empty()) throw std::runtime_error(fault + ", in the form '" + way.name + "'");
    return attempt.milliseconds();
  };

  run_once(tiny);  // A kernel's first launch loads its code, which is no part of a form's time.
  where.trim();
  const double first = run_once(full);
  std::vector<double> later(first < 500 ? 5 : 0);
  for (double& milliseconds : later) milliseconds = run_once(full);
  std::sort(later.begin(), later.end());

  std::printf("  %-22s %10.2f ms", way.name, first);
  if (!later.empty()) std::printf(", then %.2f ms", later[later.size() / 2]);
  std::printf("; every row is right\n");
}

void compare_forms(const settings& asked) {
  const example& chosen = *asked.chosen;
  const machine where =
      machine::open(asked.wants_gpu, 64 * mebibyte + chosen.cuda_heap_bytes_each * asked.size);
  std::printf("%s: %zu %s, on %s\n", chosen.name, asked.size, chosen.unit, where.name().c_str());
  const problem tiny = chosen.make(where, std::min<std::size_t>(asked.size, 2000));
  const problem full = chosen.make(where, asked.size);
  const lanemalloc::heap heap(
      lanemalloc::options().device(where.is_gpu() ? 0 : lanemalloc::host_device));

  const auto on_lanemalloc = [&](const problem& input, trial& attempt) {
    input.on_lanemalloc(attempt, heap);
  };
  measure({"lanemalloc", on_lanemalloc, false}, where, tiny, full, asked.limit_seconds);
  const lanemalloc::statistics stats = heap.stats();
  if (stats.live_blocks != 0) throw std::runtime_error("some blocks were not freed");
  std::printf("  %-22s %10zu MiB mapped\n", "", std::size_t{stats.mapped_bytes / mebibyte});

  const auto counted = [](const problem& input, trial& attempt) { input.counted(attempt); };
  measure({"count, then allocate", counted, false}, where, tiny, full, asked.limit_seconds);

  // Last, since a run that is cut off ends the process.
  const auto on_malloc = [](const problem& input, trial& attempt) { input.on_malloc(attempt, {}); };
  measure({where.is_gpu() ? "CUDA's heap" : "the C library's heap", on_malloc, true}, where, tiny,
          full, asked.limit_seconds);
}

}  // namespace

trial::trial(const machine& where, double limit_seconds)
    : where_(where), limit_seconds_(limit_seconds), failures_(where.allocate<unsigned>(1)) {
  const unsigned none = 0;
  where.copy(failures_.get(), &none, sizeof none);
}

void trial::time(const std::function<void()>& work) {
  where_.wait();
  const auto start = std::chrono::steady_clock::now();
  set_alarm(std::max(limit_seconds_ - seconds_, 1e-3));
  work();
  where_.wait();
  seconds_ += std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
  set_alarm(0);
}

std::string trial::fault(const digests& expected) const {
  unsigned failures = 0;
  where_.copy(&failures, failures_.get(), sizeof failures);
  if (failures != 0) return std::to_string(failures) + " vectors could not grow";
  if (result_ == expected) return "";
  const auto wrong =
      std::mismatch(result_.begin(), result_.end(), expected.begin(), expected.end());
  return "row " + std::to_string(wrong.first - result_.begin()) + " is wrong";
}

int run(std::initializer_list<example> examples, int argc, char** argv) try {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  compare_forms(parse_arguments(examples, argc, argv));
  return 0;
} catch (const std::invalid_argument& mistake) {
  std::fprintf(stderr,
               "lanemalloc: %s\nusage: workloads EXAMPLE [SIZE] [--cpu] [--time-limit SECONDS]\n",
               mistake.what());
  for (const example& known : examples) {
    std::fprintf(stderr, "  %-8s SIZE counts %s, %zu by default\n", known.name, known.unit,
                 known.default_size);
  }
  return 2;
} catch (const std::exception& failure) {
  std::fprintf(stderr, "lanemalloc: %s\n", failure.what());
  return 1;
}

}  // namespace workloads
