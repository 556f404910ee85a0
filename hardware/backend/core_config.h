// The core of the paper's Table 3. This one description configures every backend.
#pragma once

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
};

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
  UnitConfig divider{1, 10};  // Plus one cycle for every four bits of the quotient.
  UnitConfig vector{3, 1};
  UnitConfig floating{2, 4};
  uint32_t load_ports = 3;
  uint32_t store_ports = 2;
  uint32_t tlb_entries = 64;
  uint32_t page_walk_latency = 20;
  // Branches that are a multiple of 64 KiB apart alias.
  uint32_t btb_entries = 4096;
  uint32_t btb_tag_bits = 4;
  // Whether the embedded core has gem5's false dependencies. They bring its cycles closer to
  // gem5's, and they hide leaks, so only timing runs have them.
  bool false_dependencies = false;
};

}  // namespace seqct
