// HIP's headers before version 7 read a macro that clang 22 no longer has.
#pragma once

#if __clang_major__ >= 22 && defined(__HIP_DEVICE_COMPILE__) && !defined(__GFX9__)
#define __AMDGCN_WAVEFRONT_SIZE 32
#elif __clang_major__ >= 22
#define __AMDGCN_WAVEFRONT_SIZE 64
#endif
