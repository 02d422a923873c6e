// The fields of an instruction that are the same from sm_70 on.
#pragma once

#include <cstdint>

namespace lanemalloc::detail {

struct instruction {
  static constexpr std::uint64_t opcode_mask = 0xfff;
  static constexpr std::uint64_t predicate_mask = 0xf000;
  static constexpr std::uint64_t destination_mask = 0xff0000;
  static constexpr unsigned return_opcode = 0x950;
  // In `high`: the loads in flight that it waits for, and the cycles until the next instruction.
  static constexpr std::uint64_t wait_mask = std::uint64_t{0x3f} << 52;
  static constexpr std::uint64_t stall_mask = std::uint64_t{0xf} << 41;

  [[nodiscard]] unsigned opcode() const { return low & opcode_mask; }
  [[nodiscard]] unsigned destination() const { return (low & destination_mask) >> 16; }
  // Of an instruction that has one.
  [[nodiscard]] std::uint32_t immediate() const { return low >> 32; }
  // BRA, BSSY and the like, which have a distance where others have a destination.
  [[nodiscard]] bool steers() const { return (opcode() & 0x1f0) == 0x140; }
  // CALL.ABS, to a register or to an address.
  [[nodiscard]] bool is_call() const { return opcode() == 0x343 || opcode() == 0x943; }
  [[nodiscard]] bool is_yield() const { return opcode() == 0x946; }

  std::uint64_t low;
  std::uint64_t high;
};

}  // namespace lanemalloc::detail
