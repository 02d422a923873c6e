// The double catches each broken rule of queues and packets.
#include <atomic>
#include <semaphore>

#include "driver/hsa/rules_fixture.hpp"

namespace lanemalloc::test {
namespace {

// Writes packets by hand, starting from one that the library has written.
class hsa_packet_rules : public hsa_rules {
 protected:
  void SetUp() override {
    hsa_rules::SetUp();
    sample.emplace();
    fake_hsa::define_kernel("numbered", [this](const packet& dispatched) {
      good = dispatched;
      good.completion_signal = {};
      return HSA_STATUS_SUCCESS;
    });
    sample->launch_numbered(0);
    sample->launches.wait();
    fake_hsa::define_kernel("numbered", [](const packet&) { return HSA_STATUS_SUCCESS; });
  }
  void TearDown() override {
    sample.reset();
    expect_clean();
  }

  // `write` fills the first slot of a new queue.
  template <class Write>
  void submit(const char* rule, Write write, std::uint64_t write_index = 1) {
    hsa_queue_t* queue = nullptr;
    ASSERT_EQ(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_SINGLE, {}, {}, 0, 0, &queue), 0);
    hsa_queue_store_write_index_screlease(queue, write_index);
    write(static_cast<packet*>(queue->base_address));
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    expect_broken(rule);
    hsa_queue_destroy(queue);
  }

  static void write_body(packet* slot, const packet& source) {
    std::memcpy(&slot->setup, &source.setup, sizeof source - sizeof source.header);
  }
  static void write_header(packet* slot, const packet& source) {
    std::atomic_ref(slot->header).store(source.header, std::memory_order_release);
  }

  void submit_spoiled(const char* rule, const std::function<void(packet&)>& spoil,
                      std::uint64_t write_index = 1) {
    packet spoiled = good;
    spoil(spoiled);
    const auto write = [&](packet* slot) {
      write_body(slot, spoiled);
      write_header(slot, spoiled);
    };
    submit(rule, write, write_index);
  }

  std::optional<loaded_sample> sample;
  packet good{};
};

TEST_F(hsa_packet_rules, the_header_is_written_last) {
  submit("header is valid first", [&](packet* slot) { write_body(slot, good); });
  submit_spoiled("write index", [](packet&) {}, 0);
  if (!fake_hsa::can_watch_packets) GTEST_SKIP() << "stores cannot be followed in this build";
  submit("header is written last", [&](packet* slot) {
    write_header(slot, good);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    write_body(slot, good);
  });
  submit("header is written last", [&](packet* slot) { *slot = good; });
}

TEST_F(hsa_packet_rules, a_dispatch_fits_its_kernel) {
  const hsa::pool_memory plain = device.allocate_shared(4096);
  const std::uint64_t indirect = sample->code.find_kernel("indirect").object;
  const std::uint64_t mixed = sample->code.find_kernel("mixed").object;
  submit_spoiled("system scope", [](packet& bad) { bad.header ^= 3 << 11; });
  submit_spoiled("bare barrier", [](packet& bad) { bad.header += 1; });
  submit_spoiled("reserved", [](packet& bad) { bad.reserved2 = 1; });
  submit_spoiled("dimensions", [](packet& bad) { bad.setup = 0; });
  submit_spoiled("whole work-group", [](packet& bad) { bad.workgroup_size_y = 2; });
  submit_spoiled("too large a work-group",
                 [](packet& bad) { bad.grid_size_x = bad.workgroup_size_x = 1025; });
  submit_spoiled("unused dimension", [](packet& bad) {
    bad.setup = 1;
    bad.grid_size_y = 2;
  });
  submit_spoiled("too large a group segment", [](packet& bad) { bad.group_segment_size = 65537; });
  submit_spoiled("signal outlives", [](packet& bad) { bad.completion_signal = {1}; });
  submit_spoiled("must be loaded", [](packet& bad) { bad.kernel_object += 1; });
  submit_spoiled("private segment", [](packet& bad) { bad.private_segment_size -= 1; });
  submit_spoiled("private segment", [&](packet& bad) {
    bad.kernel_object = indirect;
    bad.private_segment_size = 0;
  });
  submit_spoiled("group segment", [&](packet& bad) { bad.kernel_object = mixed; });
  submit_spoiled("aligned", [](packet& bad) { bad.kernarg_address = &bad.reserved0; });
  submit_spoiled("kernarg memory", [&](packet& bad) { bad.kernarg_address = plain.get(); });
}

TEST_F(hsa_packet_rules, a_busy_queue_is_not_overrun_or_destroyed) {
  for (const auto& [doorbell, rule] :
       {std::pair{0, "only rises"}, {65, "full queue"}, {-1, "kernels end first"}}) {
    std::binary_semaphore started(0);
    fake_hsa::define_kernel("numbered", [&](const packet&) {
      started.release();
      expect_broken(rule);  // so the kernel runs until then
      return HSA_STATUS_SUCCESS;
    });
    hsa_queue_t* queue = nullptr;
    ASSERT_EQ(hsa_queue_create(agent, 64, HSA_QUEUE_TYPE_SINGLE, {}, {}, 0, 0, &queue), 0);
    hsa_queue_store_write_index_screlease(queue, 100);
    write_body(static_cast<packet*>(queue->base_address), good);
    write_header(static_cast<packet*>(queue->base_address), good);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    ASSERT_TRUE(started.try_acquire_for(std::chrono::seconds(30)));
    if (doorbell >= 0) hsa_signal_store_screlease(queue->doorbell_signal, doorbell);
    hsa_queue_destroy(queue);
  }
}

TEST_F(hsa_packet_rules, an_executable_outlives_its_kernels) {
  std::optional<hsa::loaded_module> doomed(std::in_place, device, sample_code());
  const hsa::loaded_kernel kernel = doomed->find_kernel("numbered");
  fake_hsa::define_kernel("numbered", [&](const packet&) {
    doomed.reset();
    return HSA_STATUS_SUCCESS;
  });
  int number = 0;
  void* const argument = &number;
  sample->launches.launch(kernel, {}, &argument);
  sample->launches.wait();
  EXPECT_THAT(fake_hsa::take_violations(), testing::Contains(HasSubstr("an idle executable")));
  sample.reset();
  power_on();
}

TEST_F(hsa_packet_rules, arguments_stay_until_the_end) {
  fake_hsa::define_kernel("numbered", [](const packet& dispatched) {
    ++*static_cast<char*>(dispatched.kernarg_address);
    return HSA_STATUS_SUCCESS;
  });
  submit_spoiled("until the kernel ends", [](packet&) {});
}

}  // namespace
}  // namespace lanemalloc::test
