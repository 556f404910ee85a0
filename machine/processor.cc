#include "machine/processor.h"

#include <cpuid.h>

#include <span>

#include "machine/cpuid.h"
#include "machine/types.h"

namespace seqct {
namespace {

using enum Isa;

constexpr uint32_t kBasicLeaf = 1, kStructuredLeaf = 7, kExtendedLeaf = 0x8000'0001;
constexpr int kEax = 0, kEbx = 1, kEcx = 2;
// Bits of XCR0: the x87 and SSE registers, the upper halves of AVX, and all that AVX-512 adds.
constexpr uint32_t kSseState = 0x03, kAvxState = 0x07, kAvx512State = 0xe7;

struct Features {
  Isa level;
  uint32_t leaf;
  int reg;
  uint32_t bits;
};

constexpr Features kFeatures[] = {
    {kV2, kBasicLeaf, kEcx,
     bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B},
    {kScalarV3, kBasicLeaf, kEcx, bit_AES | bit_MOVBE},
    {kScalarV3, kStructuredLeaf, kEbx, bit_BMI | bit_BMI2 | bit_ADX},
    {kV3, kBasicLeaf, kEcx, bit_AVX | bit_FMA | bit_F16C | bit_PCLMUL | bit_XSAVE | bit_OSXSAVE},
    {kV3, kStructuredLeaf, kEbx, bit_AVX2 | bit_SHA},
    {kV3, kExtendedLeaf, kEcx, bit_LZCNT},
    {kV4, kStructuredLeaf, kEbx,
     bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512IFMA |
         static_cast<uint32_t>(bit_AVX512VL)},
    {kV4, kStructuredLeaf, kEcx,
     bit_AVX512VBMI | bit_AVX512VBMI2 | bit_GFNI | bit_VAES | bit_VPCLMULQDQ | bit_AVX512VNNI |
         bit_AVX512BITALG | bit_AVX512VPOPCNTDQ},
};

// The first has no name: see Program::cpu.
constexpr Processor kProcessors[] = {{"", kV1, kScalarV3},
                                     {"x86-64", kV1, kV1},
                                     {"x86-64-v2", kV2, kV2},
                                     {"x86-64-v3", kV3, kV3},
                                     {"x86-64-v4", kV4, kV4},
                                     {"x86-64-intel", kV1, kV1, 0x6f6},        // Core 2.
                                     {"x86-64-v2-intel", kV2, kV2, 0x106a5},   // Nehalem.
                                     {"x86-64-v3-intel", kV3, kV3, 0x90672},   // Alder Lake.
                                     {"x86-64-v4-intel", kV4, kV4, 0x606a6}};  // Ice Lake.
constexpr auto kNamed = std::span(kProcessors).subspan(1);

// The leaves in which Intel's processors differ. The caches are those of machine/cpuid.h.
std::array<uint32_t, 4> as_intel(uint32_t leaf, uint32_t subleaf, uint32_t model) {
  constexpr uint32_t kDescriptorLeaf = 2, kCacheLeaf = 4, kSeeCacheLeaf = 0xff01;
  constexpr uint32_t kData = 1, kCode = 2, kUnified = 3;
  const auto cache = [](uint32_t kind, uint32_t level, uint32_t ways, uint32_t kibibytes) {
    const auto line = static_cast<uint32_t>(kLineSize);
    return std::array{kind | level << 5, (ways - 1) << 22 | (line - 1),
                      kibibytes * 1024 / ways / line - 1, uint32_t{0}};
  };
  const std::array caches{cache(kData, 1, 8, 32), cache(kCode, 1, 4, 32),
                          cache(kUnified, 2, 16, 256), cache(kUnified, 3, 16, 2048)};
  std::array<uint32_t, 4> values = cpuid(leaf);
  if (leaf == 0) return {kCacheLeaf, 0x756e'6547, 0x6c65'746e, 0x4965'6e69};  // "GenuineIntel".
  if (leaf == kBasicLeaf) values[kEax] = model;
  if (leaf == kDescriptorLeaf) values[kEax] = kSeeCacheLeaf;
  return leaf == kCacheLeaf && subleaf < caches.size() ? caches[subleaf] : values;
}

Isa find_host_level() {
  const auto before = [](Isa level) { return static_cast<Isa>(static_cast<int>(level) - 1); };
  for (const auto& [level, leaf, reg, bits] : kFeatures) {
    std::array<unsigned, 4> values{};
    __get_cpuid_count(leaf, 0, &values[0], &values[1], &values[2], &values[3]);
    // The compiler's tests also ask whether the kernel saves the registers.
    if ((values[reg] & bits) != bits || (level == kV3 && !__builtin_cpu_supports("avx")) ||
        (level == kV4 && !__builtin_cpu_supports("avx512f"))) {
      return before(level);
    }
  }
  return kV4;
}

}  // namespace

Isa host_level() {
  static const Isa level = find_host_level();
  return level;
}

const Processor& Processor::named(std::string_view name) {
  if (name.empty()) return kProcessors[0];
  const Processor& processor = find_named(kNamed, name, "processor");
  if (processor.runs > host_level()) {
    throw std::invalid_argument("this host cannot run " + std::string(name) +
                                ": its own processor has only the instructions of " +
                                processors().back());
  }
  return processor;
}

std::array<uint32_t, 4> Processor::cpuid(uint32_t leaf, uint32_t subleaf) const {
  std::array<uint32_t, 4> values =
      intel_model ? as_intel(leaf, subleaf, intel_model) : seqct::cpuid(leaf);
  if (leaf == 0 && shows >= kScalarV3) values[kEax] = kStructuredLeaf;
  if (leaf == kStructuredLeaf && subleaf) return values;
  for (const Features& features : kFeatures) {
    if (features.level <= shows && features.leaf == leaf) values[features.reg] |= features.bits;
  }
  return values;
}

uint32_t Processor::enabled_state() const {
  return shows == kV4 ? kAvx512State : shows == kV3 ? kAvxState : kSseState;
}

std::vector<std::string> processors() {
  std::vector<std::string> names;
  for (const Processor& processor : kNamed) {
    if (processor.runs <= host_level() && !processor.intel_model)
      names.emplace_back(processor.name);
  }
  return names;
}

}  // namespace seqct
