// The core of the paper's Table 3. This one description configures every backend, and
// core_config.cc says what each parameter means.
#pragma once

#include <map>

#include "hardware/defence/btu.h"

namespace seqct {

struct CacheConfig {
  uint32_t bytes;
  uint32_t associativity;
  uint32_t latency;
};

// Execution units of one kind.
struct UnitConfig {
  uint32_t count;
  uint32_t latency;
  bool pipelined = true;
};

enum class Prefetching : uint8_t { kNone, kNextLine, kStride };

constexpr std::string_view name_of(Prefetching kind) {
  constexpr std::string_view names[] = {"none", "next-line", "stride"};
  return names[static_cast<int>(kind)];
}

// By straight-line speculation.
constexpr bool can_be_run_past(BranchKind kind) {
  return kind == BranchKind::kReturn || kind == BranchKind::kIndirectJump;
}

struct CoreConfig {
  uint32_t width = 8;
  uint32_t rob_entries = 512;
  uint32_t issue_queue_entries = 96;
  uint32_t load_queue_entries = 192;
  uint32_t store_queue_entries = 114;
  uint32_t integer_registers = 280;
  uint32_t vector_registers = 332;
  uint32_t mshrs = 16;
  BtuConfig btu;
  CacheConfig l1d{32 << 10, 8, 2};
  CacheConfig l1i{32 << 10, 4, 2};
  CacheConfig l2{256 << 10, 16, 20};
  CacheConfig l3{2 << 20, 16, 40};
  uint32_t dram_nanoseconds = 50;

  // The table is silent on the rest.
  uint32_t gigahertz = 2;
  uint32_t fetch_to_dispatch = 5;
  uint32_t fetch_to_decode = 2;
  UnitConfig integer{5, 1};
  UnitConfig multiplier{1, 3};
  UnitConfig divider{1, 10, false};
  UnitConfig vector{3, 1};
  UnitConfig floating{2, 4};
  uint32_t load_ports = 3;
  uint32_t store_ports = 2;
  uint32_t tlb_entries = 64;
  uint32_t page_walk_latency = 20;
  // Branches that are a multiple of 64 KiB apart alias.
  uint32_t btb_entries = 4096;
  uint32_t btb_tag_bits = 4;
  Prefetching prefetcher = Prefetching::kNone;
  bool straight_line = false;
  bool ssbd = false;
  bool l1d_blocks = false;
  // Changing one of these shows whether a leak goes through that resource.
  bool wrong_paths_train = true;
  bool l1i_perfect = false;
  bool instant_undo = false;
  // Whether instructions wait as they do in gem5's own microcode. That hides leaks, so only timing
  // runs have it, on either backend, and users cannot set it.
  bool false_dependencies = false;
  // The one that gem5 keeps in leak tests: `inc` and `dec` wait for the carry flag. It lets a
  // comparison of the backends tell which disagreements are due to that.
  bool waits_for_carry = false;

  // For StartState::small_core.
  static CoreConfig small();
};

// One of them, as `--core` names it.
struct CoreParameter {
  std::string name;
  std::string description;
  std::string value;
  std::string allowed;
  bool embedded_only = false;
};

std::vector<CoreParameter> parameters_of(const CoreConfig& config);
// These two throw std::invalid_argument, with a message for users.
CoreConfig with_parameters(CoreConfig config, const std::map<std::string, std::string>& values);
void validate(const CoreConfig& config);

}  // namespace seqct
