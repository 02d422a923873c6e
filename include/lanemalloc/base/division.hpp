// The divisions that malloc and free make on every call. A GPU has no integer divider, and takes
// twenty instructions for what a reciprocal does in four.
#pragma once

#include <lanemalloc/base/config.hpp>

namespace lanemalloc::detail {

// Off by at most 2^-23 of its value, and exact for a power of two.
LANEMALLOC_INLINE float reciprocal(u32 value) {
#ifdef LANEMALLOC_NVPTX
  float result = 0;
  asm("rcp.approx.ftz.f32 %0, %1;" : "=f"(result) : "f"(static_cast<float>(value)));
  return result;
#else
  return 1.0F / static_cast<float>(value);
#endif
}

// Exact up to a dividend of 2^20: the half keeps the product at least 1 / (2 * divisor) from a
// whole number, and the error is under half of that. A divisor of zero gives some number.
LANEMALLOC_INLINE u32 small_quotient(u32 dividend, u32 divisor) {
  const float margined = static_cast<float>(dividend) + 0.5F;
#ifdef LANEMALLOC_NVPTX
  // Adding 2^23 and rounding down leaves the whole part in the low bits, sooner than a conversion.
  u32 bits = 0;  // NOLINT(misc-const-correctness): the check does not see into asm
  asm("{ .reg .f32 sum; fma.rm.f32 sum, %1, %2, 0f4B000000; mov.b32 %0, sum; }"
      : "=r"(bits)
      : "f"(margined), "f"(reciprocal(divisor)));
  return bits % (1U << 23);
#else
  return static_cast<u32>(margined * reciprocal(divisor == 0 ? 1 : divisor));
#endif
}

// 2^32 / parts for a power of two, and otherwise slightly less. Needs at least two parts.
LANEMALLOC_INLINE u32 share_of_2_to_32(u32 parts) {
  const float whole = (parts & (parts - 1)) == 0 ? 0x1p32F : 0x1p32F - 0x1p10F;
  return static_cast<u32>(whole * reciprocal(parts));
}

}  // namespace lanemalloc::detail
