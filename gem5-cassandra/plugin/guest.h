// Puts a Program into a gem5 process, and reads the architectural state back.
#pragma once

#include <map>
#include <set>

#include "gem5-cassandra/client/protocol.h"
#include "gem5-cassandra/plugin/pipeline.h"
#include "machine/memory.h"

namespace seqct {

class Guest {
 public:
  // Replaces whatever gem5 had loaded. Call before the first cycle. `load` must outlive this.
  Guest(Cpu& cpu, const LoadRequest& load);

  // Sets the input. Call once, before the first cycle.
  void start(const RunRequest& request);
  std::optional<gem5::Addr> physical_address(Address address);
  // Itself, for memory that is not the program's.
  Address virtual_address(gem5::Addr physical) const;
  void note_store(Range range);
  // Call before gem5 translates `address`. Its own mapping on demand waits for a fault to commit,
  // so a wrong path would find nothing there.
  void map_on_demand(Address address);

  // These are for after the last cycle.
  uint64_t digest();
  Bytes read(Range range);

 private:
  void set_registers(const Registers& registers);
  void map(const Region& region, Range pages);
  void place(Address address, std::span<const uint8_t> bytes);
  void decode_ahead(Address pc);
  void intercept(const DynInstPtr& inst);
  uint64_t path_to(const DynInstPtr& inst) const;
  void apply(const Intervention& intervention);
  gem5::ThreadContext& thread() const { return *cpu_.getContext(0); }

  Cpu& cpu_;
  const LoadRequest& load_;
  Memory memory_;  // As the run found it, to tell what has changed.
  // Where each region lies in gem5's memory. Were pages given out in the order of their first use,
  // two runs would find different pages at the same place, and the caches would look the same.
  std::map<Address, gem5::Addr> physical_bases_;
  std::set<Address> stored_lines_;
  Probes probes_;
  std::span<const Intervention> interventions_;  // Those still to come.
  Path committed_path_;
};

}  // namespace seqct
