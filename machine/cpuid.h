// The processor that programs see: x86-64 with SSE2 and nothing newer, which every backend runs.
// Libraries that dispatch at run time therefore take their portable path.
#pragma once

#include <array>
#include <cstdint>

namespace seqct {

// eax, ebx, ecx and edx.
constexpr std::array<uint32_t, 4> cpuid(uint32_t leaf) {
  constexpr uint32_t kBaselineFeatures = 0x078b'8101 | 1 << 4;  // FPU, TSC, CX8, CMOV ... SSE2.
  switch (leaf) {
    case 0:  // "AuthenticAMD": glibc reads no features from a vendor that it does not know.
      return {1, 0x6874'7541, 0x444d'4163, 0x6974'6e65};
    case 1:
      return {0x0002'0f51, 0x0000'0800, 0, kBaselineFeatures};
    case 0x8000'0000:
      return {0x8000'0006, 0, 0, 0};
    case 0x8000'0001:  // Long mode, no-execute and `syscall`.
      return {0, 0, 1, 0x2010'0800};
    case 0x8000'0005:  // The cache sizes steer glibc's memcpy.
      return {0, 0, 0x2008'0140, 0x2004'0140};
    case 0x8000'0006:
      return {0, 0, 0x0100'8140, 0x0010'8140};
    default:
      return {};
  }
}

}  // namespace seqct
