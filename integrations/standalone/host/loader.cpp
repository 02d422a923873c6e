#include "standalone/host/loader.hpp"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <csignal>
#include <cstring>
#include <filesystem>
#include <lanemalloc/host_server.hpp>
#include <optional>
#include <stdexcept>
#include <thread>

#include "host_calls/builtin_calls.hpp"
#include "host_calls/device_arena.hpp"
#include "standalone/host/image.hpp"
#include "standalone/host/program_output.hpp"
#include "standalone/runtime/protocol.hpp"

namespace lanemalloc::detail::standalone {
namespace {

using namespace std::chrono_literals;
using clock = std::chrono::steady_clock;

// As a shell reports those signals.
constexpr int abort_status = 128 + SIGABRT;
constexpr int fault_status = 128 + SIGSEGV;
constexpr int no_status = -1;

// How long other threads have to end after one has called exit or abort.
constexpr auto grace_time = 200ms;
// A reader of the output, such as a pager, may take as long as it likes.
constexpr auto patience = 24h * 365;

// A `program_start`, and then all that it points to.
class start_block {
 public:
  start_block(int device, program_start start, const std::vector<std::string>& arguments)
      : driver_(open_driver(device)) {
    std::vector<const char*> strings(arguments.size());
    std::ranges::transform(arguments, strings.begin(),
                           [](const auto& word) { return word.c_str(); });
    strings.push_back(nullptr);
    for (char** variable = environ; *variable != nullptr; ++variable) strings.push_back(*variable);
    strings.push_back(nullptr);

    std::string block(sizeof start + (strings.size() * sizeof(char*)), '\0');
    std::vector<device_address> pointers;
    for (const char* string : strings) {
      pointers.push_back(string == nullptr ? 0 : block.size());
      if (string != nullptr) block.append(string).push_back('\0');
    }
    block.resize(round_up(block.size(), sizeof(char*)));
    address_ = memory_.emplace(*driver_, block.size()).require(block.size());

    for (device_address& pointer : pointers) pointer += pointer == 0 ? 0 : address_;
    start.argument_count = arguments.size();
    start.arguments = reinterpret_cast<char**>(address_ + sizeof start);
    start.environment = start.arguments + arguments.size() + 1;
    std::memcpy(block.data(), &start, sizeof start);
    std::memcpy(block.data() + sizeof start, pointers.data(), pointers.size() * sizeof(char*));
    driver_->copy_to_device(address_, block.data(), block.size());
  }

  [[nodiscard]] device_address address() const { return address_; }

 private:
  std::unique_ptr<driver> driver_;
  std::optional<device_arena> memory_;
  device_address address_ = 0;
};

// The library stays loaded, since its handlers live as long as the server.
void add_handlers_from(const std::string& path, host_server& server) {
  void* const library = dlopen(std::filesystem::absolute(path).c_str(), RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error(fmt::format("cannot load {}", dlerror()));
  void* const function = dlsym(library, LANEMALLOC_HANDLERS_SYMBOL);
  if (function == nullptr) {
    throw std::runtime_error(fmt::format(
        "{} does not define lanemalloc_add_handlers as this version's host_server.hpp declares it; "
        "build it again with that header",
        path));
  }
  reinterpret_cast<decltype(&lanemalloc_add_handlers)>(function)(server);
}

// Each member uses those above it.
class process {
 public:
  explicit process(const exec_request& request)
      : program_(read_image(request.arguments.at(0)), request.stack_bytes),
        heap_(options(request.heap_options).device(program_.device->device())),
        server_(server_options().device(program_.device->device()).patience(patience)),
        start_(program_.device->device(), {heap_.ref().handle(), server_.ref().handle(), {}, {}, 0},
               request.arguments) {
    server_owner& calls = server_access::owner_of(server_);
    calls.set_handler(text_opcode, [this](host_request& text) { output_.serve(text); });
    for (const rpc::builtin how : {rpc::builtin::exit, rpc::builtin::abort}) {
      calls.set_handler(static_cast<u32>(how), rpc::typed_handler<void(int)>::around(
                                                   [this, how](int status) { end(how, status); }));
    }
    for (const std::string& path : request.handler_libraries) add_handlers_from(path, server_);
  }

  int run(const grid_shape& grid) {
    run_phase(phase::begin, {}, "a constructor");
    run_phase(phase::main, grid, "main");
    run_phase(phase::end, {}, "an exit handler or a destructor");
    if (status() == no_status) throw std::runtime_error("the program's own exit returned");
    return status();
  }

 private:
  // Pairs with the release in end(), before which the output is complete.
  [[nodiscard]] int status() const { return status_.load(std::memory_order_acquire); }

  // On the server's thread. The first call counts.
  void end(rpc::builtin how, int given) {
    if (status() != no_status) return;
    output_.close();
    const bool aborts = how == rpc::builtin::abort;
    if (aborts) std::fputs("lanemalloc: the program aborted\n", stderr);
    status_.store(aborts ? abort_status : given & 0xff, std::memory_order_release);
  }

  void run_phase(phase now, const grid_shape& grid, const char* description) {
    if (status() != no_status) return;
    const grid_shape single;
    output_.start_phase(grid.blocks != single.blocks || grid.threads != single.threads);
    program_.code->start(entry_name, grid, start_.address(), static_cast<unsigned>(now));

    const clock::time_point began = clock::now();
    clock::time_point deadline = clock::time_point::max();
    launch_state state = program_.device->poll();
    for (; state.is_running && clock::now() < deadline; state = program_.device->poll()) {
      if (status() != no_status) deadline = std::min(deadline, clock::now() + grace_time);
      std::this_thread::sleep_for(std::min<clock::duration>((clock::now() - began) / 16, 4ms));
    }
    server_.drain();
    if (!state.is_running && state.fault.empty()) return;

    // The heap's report may well explain the failure.
    make_final_reports(heap_);
    // What other threads do after an exit does not count.
    if (status() != no_status) end_process({.aborts = false, .status = status()});
    output_.close();
    std::fprintf(stderr, "lanemalloc: the program faulted in %s: %s\n", description,
                 state.fault.c_str());
    end_process({.aborts = false, .status = fault_status});
  }

  program_output output_;
  std::atomic<int> status_ = no_status;
  loaded_program program_;
  heap heap_;
  host_server server_;
  start_block start_;
};

}  // namespace

int run_program(const exec_request& request) { return process(request).run(request.grid); }

}  // namespace lanemalloc::detail::standalone
