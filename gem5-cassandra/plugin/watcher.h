// Turns what gem5's probes report into Events, and ends the run. It works with any O3 CPU.
#pragma once

#include <map>

#include "gem5-cassandra/plugin/guest.h"
#include "gem5-cassandra/plugin/mmu.h"
#include "gem5-cassandra/plugin/passages.h"
#include "gem5-cassandra/plugin/predictor.h"
#include "gem5-cassandra/plugin/transients.h"
#include "gem5-cassandra/plugin/warmer.h"

namespace seqct {

class Watcher {
 public:
  // `predictor` is null for a CPU that is not ours.
  Watcher(Cpu& cpu, const Caches& caches, CassandraPredictor* predictor, Guest& guest,
          const LoadRequest& load, const RunRequest& request);

  HardwareRun run();

 private:
  // Instructions between two that committed.
  struct WrongPath {
    Sequence first;
    Speculation cause;
  };

  void watch(gem5::BaseCache& cache, Level level);
  void fetched(const DynInstPtr& inst);
  void translating(const gem5::Request& request, gem5::BaseMMU::Mode mode);
  void executed(const DynInstPtr& inst);
  void committed(const DynInstPtr& inst);
  void record(Event::Kind kind, Address address, Address pc, Sequence sequence);
  void record(Event::Kind kind, Address address, const gem5::Request& request);
  void wait_for_fills();
  void finish(Ending::Kind kind, std::string detail = {});
  Speculation speculation_at(Sequence sequence) const;

  Cpu& cpu_;
  const Caches caches_;
  CassandraPredictor* const predictor_;
  Guest& guest_;
  const Program& program_;
  const RunRequest& request_;
  Probes probes_;
  WatchedMmu mmu_;
  Bias bias_;  // For a predictor that is not ours.
  std::optional<Warmer> warmer_;
  Passages passages_;
  std::optional<Transients> transients_;
  Recorder recorder_;
  HardwareRun run_;
  bool finished_ = false;
  bool waiting_for_fills_ = false;
  bool in_repeat_ = false;

  DynInstPtr last_fetched_, last_committed_;
  Sequence last_bypass_ = 0;
  std::map<Sequence, WrongPath> wrong_paths_;  // By the instruction that committed after each.
};

}  // namespace seqct
