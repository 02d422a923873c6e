// Preloaded into `lanemalloc exec NAME.gfx942`, this brings the fake runtime, and plays the image's
// kernel with NAME.host, the same program for CPU threads. It sees only the packet and its
// arguments.
#include <unistd.h>

#include <cstdio>
#include <cstring>
#include <fstream>
#include <iterator>

#include "driver/hsa/double/fake_hsa.hpp"
#include "driver/launcher.hpp"
#include "standalone/runtime/protocol.hpp"

namespace lanemalloc::detail {
namespace {

struct entry_arguments {
  const standalone::program_start* start;
  unsigned step;
};

program_code read_twin(const std::string& image) {
  std::ifstream file(image.substr(0, image.rfind('.')) + ".host", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  return {"host", bytes.substr(bytes.find("\177ELF")), {}};
}

hsa_status_t play_program(const hsa_kernel_dispatch_packet_t& packet) {
  entry_arguments given{};
  std::memcpy(&given, packet.kernarg_address, sizeof(void*) + sizeof(unsigned));
  if (fake_hsa::memory_at(0, given.start, sizeof *given.start) == fake_hsa::memory::unreachable) {
    return fake_hsa::fault_at(reinterpret_cast<std::uint64_t>(given.start));
  }
  // Never destroyed, since its threads may outlive a call of exit.
  static auto* const twin = new loaded_program(read_twin(given.start->arguments[0]), 0);
  const std::array<unsigned, 3> threads{packet.workgroup_size_x, packet.workgroup_size_y,
                                        packet.workgroup_size_z};
  const std::array<unsigned, 3> blocks{packet.grid_size_x / threads[0],
                                       packet.grid_size_y / threads[1],
                                       packet.grid_size_z / threads[2]};
  twin->code->start(standalone::entry_name, {blocks, threads},
                    reinterpret_cast<device_address>(given.start), given.step);
  while (twin->device->poll().is_running) usleep(200);
  return twin->device->poll().fault.empty() ? HSA_STATUS_SUCCESS : fake_hsa::fault_at(0x1000);
}

[[gnu::constructor]] void install() {
  fake_hsa::define_kernel(standalone::entry_name, play_program);
}

[[gnu::destructor]] void report_leaks() {
  for (const std::string& kind : fake_hsa::live_objects()) {
    std::fprintf(stderr, "fake_hsa: leaked %s\n", kind.c_str());
  }
}

}  // namespace
}  // namespace lanemalloc::detail
