// A program that does what its first argument names. tests/integrations/standalone/check says what
// to expect.
#include <lanemalloc/program.h>

#include <cassert>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <new>

#include "handled.hpp"

namespace {

size_t rank() { return lanemalloc_thread_rank(); }

int number(const char* word) { return static_cast<int>(strtol(word, nullptr, 10)); }

void trace(const char* event) {
  if (getenv("TRACE") != nullptr) puts(event);
}

class traced {
 public:
  traced(const char* made, const char* gone) : gone_(gone) { trace(made); }
  ~traced() { trace(gone_); }

 private:
  const char* gone_;
};

traced first("first", "~first");
traced second("second", "~second");
[[gnu::constructor(200)]] void early() { trace("early"); }
[[gnu::constructor(101)]] void earliest() { trace("earliest"); }
[[gnu::destructor(101)]] void latest() { trace("latest"); }
[[gnu::destructor(200)]] void late() { trace("late"); }

int arguments(char** words) {
  for (; *words != nullptr; ++words) printf("[%s]", *words);
  printf(" %s %s\n", getenv("GIVEN"), getenv("GIVE"));
  return 0;
}

int lifetime(char** /*words*/) {
  static const traced local("local", "~local");
  if (rank() == 0) atexit([] { trace("handler"); });
  return 0;
}

// The other threads never end.
int exit_early(char** words) {
  static volatile bool goes_on = true;
  if (rank() + 1 == lanemalloc_thread_count()) {
    atexit([] { trace("handler"); });
    exit(number(words[0]));
  }
#ifdef __AMDGCN__
  // A wave runs in lockstep, so these could hold up the thread that exits.
  if (rank() / 64 == (lanemalloc_thread_count() - 1) / 64) return 1;
#endif
  while (goes_on) {
  }
  return 1;
}

int place(char** /*words*/) {
  const lanemalloc_xyz block = lanemalloc_block_index();
  const lanemalloc_xyz thread = lanemalloc_thread_index();
  printf("%zu/%zu %u,%u,%u %u,%u,%u\n", rank(), lanemalloc_thread_count(), block.x, block.y,
         block.z, thread.x, thread.y, thread.z);
  return 0;
}

// Each line is made by several calls, whose formats and lengths differ between lanes.
int lines(char** /*words*/) {
  printf(rank() % 2 == 0 ? "%zu" : "%zu%s", rank(), "");
  for (size_t piece = 0; piece < rank() % 4; ++piece) printf("%*s", 50, "+");
  fputs(" of", stdout);
  printf(" %zu\n%zu", lanemalloc_thread_count(), rank());
  puts(" again");
  fprintf(stderr, "%zu", rank());
  fputc('\n', stderr);
  return 0;
}

struct shape {
  virtual ~shape() = default;
  [[nodiscard]] virtual size_t area() const = 0;
};

class alignas(256) square final : public shape {
 public:
  explicit square(size_t side) : side_(side) {}
  [[nodiscard]] size_t area() const override { return side_ * side_; }

 private:
  size_t side_;
};

// Each thread deletes what its neighbour in the block has made. The last to finish reports.
int objects(char** /*words*/) {
  static auto** const shapes = new shape*[lanemalloc_thread_count()];
  static size_t finished;
  shapes[rank()] = new square(rank());
  lanemalloc_sync_block();
  const size_t other = rank() ^ 1;
  assert(reinterpret_cast<uintptr_t>(shapes[other]) % alignof(square) == 0);
  assert(shapes[other]->area() == other * other);
  delete shapes[other];
  const char* const too_large = new (std::nothrow) char[size_t{1} << 50];
  assert(too_large == nullptr);
  delete[] too_large;
  if (__atomic_add_fetch(&finished, 1, __ATOMIC_ACQ_REL) < lanemalloc_thread_count()) return 0;
  delete[] shapes;
  return puts("all deleted") < 0;
}

int recurse(int depth) {
  volatile char frame[100];
  frame[depth % 100] = 1;
  return depth == 0 ? 0 : recurse(depth - 1) + frame[depth % 100];
}

int call_host(char** /*words*/) {
  const auto result = lanemalloc::program_host().call<length_plus>("seven", rank());
  if (!result) return 3;
  return result.value == static_cast<long>(rank() + 5) ? 0 : 4;
}

int fault(char** words) {
  printf("before ");
  *reinterpret_cast<volatile int*>(number(words[0])) = 1;
  return 0;
}

int fail_assertion(char** words) {
  assert(rank() < 3 || *words != nullptr);
  return 0;
}

int print_for_ever(char** /*words*/) {
  while (puts("y") >= 0) {
  }
  return 1;
}

char* volatile kept;

constexpr struct {
  const char* name;
  int (*play)(char** words);
} scenes[] = {
    {"lifetime", lifetime},
    {"exit", exit_early},
    {"place", place},
    {"lines", lines},
    {"objects", objects},
    {"call", call_host},
    {"fault", fault},
    {"assert", fail_assertion},
    {"yes", print_for_ever},
    {"status", [](char** words) { return number(words[rank()]); }},
    {"unfinished", [](char**) { return int{printf("<%zu>", rank()) < 0}; }},
    {"format", [](char** words) { return printf(words[0], 1, 2) == -1 ? 5 : 0; }},
    {"recurse", [](char** words) { return recurse(number(words[0])) - number(words[0]); }},
    {"new", [](char** words) { return int{(kept = new char[number(words[0])]) == nullptr}; }},
    {"abort", [](char**) -> int { abort(); }},
};

}  // namespace

int main(int argc, char** argv, char** environment) {
  assert(argv[argc] == nullptr && environment[0] != nullptr);
  for (const auto& scene : scenes) {
    if (argc > 1 && strcmp(argv[1], scene.name) == 0) return scene.play(argv + 2);
  }
  return arguments(argv);
}
