// Loading code objects, and the packets and arguments of their kernels.
#include <semaphore>
#include <thread>

#include "driver/hsa/fixture.hpp"
#include "support/fresh_process.hpp"

namespace lanemalloc::test {
namespace {

using hsa_launch = fake_hsa_test;

template <class Check>
void play(const char* name, Check check) {
  fake_hsa::define_kernel(name, [check](const packet& dispatched) {
    check(dispatched);
    return HSA_STATUS_SUCCESS;
  });
}

// The hidden arguments are where LLVM's ABI for version 5 puts them, after the kernel's own.
void expect_mixed_arguments(const packet& dispatched) {
  using shorts = std::array<std::uint16_t, 3>;
  using words = std::array<std::uint32_t, 3>;
  EXPECT_EQ(argument_at<char>(dispatched, 0), 'a');
  EXPECT_EQ(argument_at<double>(dispatched, 8), 2.5);
  EXPECT_THAT(argument_at<shorts>(dispatched, 16), ElementsAre(7, 8, 9));
  EXPECT_EQ(argument_at<std::uint64_t>(dispatched, 24), 0xabcdef012345U);
  constexpr std::size_t hidden = 32;
  EXPECT_THAT(argument_at<words>(dispatched, hidden), ElementsAre(70'000, 3, 2));
  EXPECT_THAT(argument_at<shorts>(dispatched, hidden + 12), ElementsAre(16, 8, 4));
  EXPECT_THAT(argument_at<shorts>(dispatched, hidden + 18), ElementsAre(0, 0, 0));
  EXPECT_EQ(argument_at<std::uint64_t>(dispatched, hidden + 40), 0U);
  EXPECT_EQ(argument_at<std::uint16_t>(dispatched, hidden + 64), 3);
  EXPECT_EQ(argument_at<std::uint64_t>(dispatched, hidden + 80), 0U) << "HIP's host calls";
  EXPECT_EQ(argument_at<std::uint32_t>(dispatched, hidden + 120), 500U);
}

TEST_F(hsa_launch, fills_the_packet_and_every_argument) {
  power_on({.watches_packets = fake_hsa::can_watch_packets});
  loaded_sample sample;
  packet seen{};
  play("mixed", [&](const packet& dispatched) {
    expect_mixed_arguments(dispatched);
    seen = dispatched;
  });
  char small = 'a';
  double wide = 2.5;
  std::array<std::uint16_t, 3> record{7, 8, 9};
  std::uint64_t out = 0xabcdef012345;
  const std::array<void*, 4> arguments{&small, &wide, &record, &out};
  sample.launches.launch(sample.code.find_kernel("mixed"), {{70'000, 3, 2}, {16, 8, 4}},
                         arguments.data(), {.shared_bytes = 500});
  sample.launches.wait();
  EXPECT_THAT((std::array{seen.workgroup_size_x, seen.workgroup_size_y, seen.workgroup_size_z}),
              ElementsAre(16, 8, 4));
  EXPECT_THAT((std::array{seen.grid_size_x, seen.grid_size_y, seen.grid_size_z}),
              ElementsAre(1'120'000, 24, 8));
  EXPECT_EQ(seen.group_segment_size, 1008U + 500U) << "the static share is padded for the other";
  EXPECT_EQ(seen.private_segment_size, 0U);
}

TEST_F(hsa_launch, adds_a_stack_only_where_the_compiler_could_not_bound_it) {
  loaded_sample sample;
  std::vector<unsigned> sizes;
  for (const char* name : {"numbered", "indirect"}) {
    play(name, [&](const packet& dispatched) { sizes.push_back(dispatched.private_segment_size); });
    std::uint64_t value = 0;
    void* const argument = &value;
    sample.launches.launch(sample.code.find_kernel(name), {}, &argument, {.stack_bytes = 5000});
  }
  sample.launches.wait();
  EXPECT_THAT(sizes, ElementsAre(AllOf(testing::Ge(400U), testing::Lt(500U)), 5008U));
}

TEST_F(hsa_launch, keeps_order_and_arguments_when_launches_outrun_the_gpu) {
  loaded_sample sample;
  std::vector<int> numbers;
  std::binary_semaphore go(0);
  play("numbered", [&](const packet& dispatched) {
    if (numbers.empty()) go.acquire();
    if (numbers.size() % 50 == 0) std::this_thread::sleep_for(std::chrono::milliseconds(5));
    numbers.push_back(argument_at<int>(dispatched, 0));
  });
  sample.launch_numbered(0);
  EXPECT_TRUE(sample.launches.poll().is_running);
  go.release();
  {
    const auto launch_from = [&](int first) {
      for (int number = first; number < first + 150; ++number) sample.launch_numbered(number);
    };
    const std::jthread other(launch_from, 1000);
    launch_from(1);
  }
  sample.launches.wait();
  EXPECT_FALSE(sample.launches.poll().is_running);
  ASSERT_EQ(numbers.size(), 301U);
  std::ranges::stable_partition(numbers, [](int number) { return number < 1000; });
  for (int at = 0; at < 301; ++at) EXPECT_EQ(numbers[at], at <= 150 ? at : at + 849);
}

TEST_F(hsa_launch, takes_arguments_of_more_than_a_page) {
  loaded_sample sample;
  char last = 0;
  play("numbered", [](const packet& /*dispatched*/) {});
  play("large", [&](const packet& dispatched) { last = argument_at<char>(dispatched, 8999); });
  for (int number = 0; number < 16; ++number) sample.launch_numbered(number);
  std::string record(9000, 'x');
  void* const argument = record.data();
  sample.launches.launch(sample.code.find_kernel("large"), {}, &argument);
  sample.launches.wait();
  EXPECT_EQ(last, 'x');
}

TEST_F(hsa_launch, refuses_what_would_stop_the_queue) {
  loaded_sample sample;
  const auto refusal = [&](const char* name, detail::grid_shape grid, hsa::launch_memory memory) {
    return error_from(
        [&] { sample.launches.launch(sample.code.find_kernel(name), grid, {}, memory); });
  };
  EXPECT_THAT(refusal("numbered", {{1, 0, 1}, {1, 1, 1}}, {}), HasSubstr("is empty"));
  EXPECT_THAT(refusal("numbered", {{1, 1, 1}, {13, 1, 5}}, {}),
              HasSubstr("at most 64 threads in a block, not 65"));
  EXPECT_THAT(refusal("mixed", {{1 << 22, 1, 1}, {1024, 1, 1}}, {}), HasSubstr("along an axis"));
  EXPECT_THAT(refusal("mixed", {}, {.shared_bytes = 65'000}), HasSubstr("shared memory"));
  EXPECT_THAT(refusal("indirect", {}, {.stack_bytes = SIZE_MAX}),
              HasSubstr("at most 131056 bytes of stack"));
  EXPECT_THAT(refusal("counter", {}, {}), HasSubstr("has no kernel counter"));
  EXPECT_EQ(sample.launches.poll().fault, "");
}

TEST_F(hsa_launch, finds_a_global) {
  const loaded_sample sample;
  std::uint64_t value = 0;
  sample.device.copy_from_device(&value, sample.code.find_global("counter").value(), sizeof value);
  EXPECT_EQ(value, 42U);
  EXPECT_EQ(sample.code.find_global("absent"), std::nullopt);
}

TEST_F(hsa_launch, a_trap_ends_every_wait) {
  loaded_sample sample;
  const heap owner(options().device(amd_device(0)));
  fake_hsa::define_kernel("numbered", [](const packet&) { return HSA_STATUS_ERROR_EXCEPTION; });
  sample.launch_numbered(0);
  constexpr const char* message = "lanemalloc: a kernel faulted: HSA_STATUS_ERROR_EXCEPTION";
  EXPECT_EQ(error_from([&] { sample.launches.wait(); }), message);
  EXPECT_EQ(error_from([&] { sample.launch_numbered(1); }), message);
  EXPECT_FALSE(sample.launches.poll().is_running);
  EXPECT_THAT(owner.verify(), IsEmpty());
}

TEST_F(hsa_launch, a_bad_access_is_left_to_the_runtime_unless_the_program_takes_it) {
  const auto fault = [] {
    loaded_sample sample;
    fake_hsa::define_kernel("numbered", [](const packet&) { return fake_hsa::fault_at(0xbad0); });
    sample.launch_numbered(0);
    EXPECT_THAT(error_from([&] { sample.launches.wait(); }), HasSubstr("a bad access to 0xbad0"));
  };
  in_fresh_process([&] {
    hsa::survive_memory_faults();
    fault();
  });
  EXPECT_DEATH(fault(), "Memory access fault");
}

TEST_F(hsa_launch, refuses_an_image_that_does_not_fit) {
  const auto refusal = [](std::string architecture, std::string code) {
    return error_from([&] {
      detail::loaded_program({architecture, code, {}}, 1024).code->start("numbered", {}, 0, 0);
    });
  };
  EXPECT_THAT(refusal("gfx942", sample_code()), HasSubstr("does not have the parameters"));
  EXPECT_THAT(refusal("gfx942", "text"), HasSubstr("not a linked code object"));
  power_on({.gpus = {{"gfx90a", 1}}});
  EXPECT_THAT(refusal("gfx942", sample_code()),
              HasSubstr("is for gfx942, but the GPU is gfx90a; build it with --arch gfx90a"));
  EXPECT_EQ(detail::hsa_architecture(), "gfx90a");
}

TEST_F(hsa_launch, a_program_goes_to_the_gpu_that_it_is_for) {
  power_on({.gpus = {{"gfx1036", 1}, {"gfx942", 2}}});
  EXPECT_EQ(detail::loaded_program({"gfx942", sample_code(), {}}, 1024).device->device(),
            amd_device(1));
}

}  // namespace
}  // namespace lanemalloc::test
