// The kinds of processor that a program can be run on. See docs/processors.md.
#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace seqct {

// Sets of instructions. Each includes those before it.
enum class Isa : uint8_t {
  kV1,
  kV2,
  kScalarV3,  // What x86-64-v3 adds without needing wider registers: BMI, ADX, MOVBE and AES-NI.
  kV3,
  kV4,
};

// The highest that the host has all of.
Isa host_level();

// How the detail of an Ending begins if another processor would have gone on.
inline constexpr std::string_view kProcessorLacks = "the processor lacks";

struct Processor {
  std::string_view name;
  Isa shows;  // Through `cpuid`.
  Isa runs;
  uint32_t intel_model = 0;  // Its signature, if it calls itself Intel's and not AMD's.

  // Throws std::invalid_argument if there is none of that name, or the host cannot run it.
  static const Processor& named(std::string_view name);

  // eax, ebx, ecx and edx.
  std::array<uint32_t, 4> cpuid(uint32_t leaf, uint32_t subleaf) const;
  // What `xgetbv` returns.
  uint32_t enabled_state() const;
};

// The names of those that the host can run, from the oldest. Each also has a twin, NAME-intel.
std::vector<std::string> processors();

}  // namespace seqct
