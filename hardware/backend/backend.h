// A backend simulates a design. Every run is deterministic and starts from the state it is given.
#pragma once

#include "hardware/backend/coverage.h"
#include "hardware/backend/observer.h"
#include "hardware/backend/passage.h"
#include "hardware/backend/start_state.h"
#include "hardware/defence/frontend.h"

namespace seqct {

constexpr Event::Kind event_of(BtuPort::Activity activity) {
  constexpr Event::Kind kinds[] = {Event::Kind::kBtuHit, Event::Kind::kBtuMiss,
                                   Event::Kind::kBtuEvict};
  return kinds[static_cast<int>(activity)];
}

struct Experiment {
  const Design* design;
  const ObserverKind* observer;
  StartState start;
  Block kept;
  Coverage* coverage = nullptr;  // To add to. gem5 measures only the classes of instruction.
  std::vector<Range> outputs;    // Memory to read when the run has finished.
  Follower* follower = nullptr;  // Only the embedded core tells it anything.
  Range logged;  // The cycles whose fetched instructions are to be in HardwareRun::passages.
};

// What a power model charges for, wrong paths included. Only the embedded core's timing runs count.
struct PipelineActivity {
  uint64_t fetched = 0;                    // Instructions.
  uint64_t dispatched = 0, committed = 0;  // Micro-operations.
  // The rest are for the instructions that issued.
  uint64_t integer = 0, multiplier = 0, vector = 0, loads = 0, stores = 0, calls = 0;
  uint64_t integer_reads = 0, integer_writes = 0, vector_reads = 0, vector_writes = 0;
};

struct Counters {
  Cycle cycles = 0;
  uint64_t squashes = 0;
  uint64_t predictor_lookups = 0;
  BranchCounters branches;
  BtuCounters btu;
  uint64_t mispredictions = 0;  // The squashes that branches caused.
  PipelineActivity activity;
};

// An instruction that ran on a wrong path.
struct Transient {
  Address pc;
  Address address;  // Of its first access, if it made one.
  Source source;
};

struct HardwareRun {
  Outcome outcome;
  HardwareTrace trace;
  Counters counters;
  std::vector<Bytes> outputs;
  std::vector<Passage> passages;      // In the order in which they left the pipeline.
  std::vector<Transient> transients;  // How gem5 tells its client of the coverage.
};

class Backend {
 public:
  virtual ~Backend() = default;

  // Both must outlive the runs.
  virtual void load(const Program& program, const TraceSet& traces) = 0;
  virtual HardwareRun run(const Input& input, const Experiment& experiment) = 0;
};

}  // namespace seqct
