// Loads and stores: their order, forwarding, store bypass, and their requests to memory.
#pragma once

#include "hardware/embedded/memory_port.h"
#include "hardware/embedded/store_queue.h"
#include "hardware/embedded/store_sets.h"

namespace seqct {

class LoadStoreUnit {
 public:
  LoadStoreUnit(const CoreConfig& config, Frontend& frontend, Window& window, Dataflow& dataflow,
                MemoryPort& memory);

  void reset(StoreRule rule);
  bool holds_dependants() const { return rule_ == StoreRule::kHoldDependants; }
  StoreQueue& stores() { return stores_; }

  // Fetch. `describe` is called each time that the Machine executes the instruction.
  void enter(InFlight& in_flight, Sequence sequence);
  void describe(InFlight& in_flight, Sequence sequence, const Step& step, const Memory& memory);

  // Dispatch. The first two add to the operation that is being made.
  void order_load(const InFlight& in_flight);
  void order_store(const InFlight& in_flight);
  // The operation that the load's dependants wait for.
  MicroOpId hold(const InFlight& in_flight, Sequence sequence, MicroOpId load, Cycle now);
  void dispatch_store(const InFlight& in_flight, MicroOpId address, MicroOpId data, Cycle now);
  // 0 if the store has room now, and otherwise when to look again.
  Cycle store_room_at(const InFlight& in_flight, Cycle now);
  Cycle drained_at() const { return drained_; }

  // Issue. An answer that is not done says when to try again.
  Answer translate(InFlight& in_flight, Sequence sequence, bool for_store, Cycle now);
  Answer load(InFlight& in_flight, Sequence sequence, Cycle now);
  Answer prefetch(InFlight& in_flight, Sequence sequence, Cycle now);
  // Whether a store that has not executed holds some of the load's bytes.
  bool runs_ahead(InFlight& in_flight, Sequence sequence);
  void locate_store(const InFlight& in_flight, Sequence sequence, Cycle now);
  bool was_bypassed(const InFlight& store, Sequence load);

  void commit(const InFlight& in_flight, Sequence sequence, Cycle now);
  void drop_from(const InFlight& first);
  void note_violation(Address load, Address store) { store_sets_.note_violation(load, store); }

 private:
  Answer read_lines(InFlight& in_flight, Sequence sequence, MemoryRequest::Kind kind, Cycle now);
  void write_lines(const InFlight& in_flight, Sequence sequence, MemoryRequest::Kind kind,
                   Cycle now);
  template <typename Visit>
  void for_each_source(const InFlight& in_flight, Sequence sequence, Visit visit);

  const CoreConfig& config_;
  Frontend& frontend_;
  Window& window_;
  Dataflow& dataflow_;
  MemoryPort& memory_;
  StoreQueue stores_;
  StoreSets store_sets_;
  StoreRule rule_ = StoreRule::kBypass;
  Cycle drained_ = 0;  // When every committed store and flush has reached the cache.
};

}  // namespace seqct
