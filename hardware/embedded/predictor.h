// The branch predictor: TAGE for directions (Seznec and Michaud), a BTB with partial tags, and a
// circular RSB.
#pragma once

#include <array>

#include "hardware/backend/core_config.h"
#include "hardware/backend/return_stack.h"
#include "hardware/backend/start_state.h"

namespace seqct {

class Predictor {
 public:
  using Directions = unsigned __int128;  // Of the latest branches, with the latest in bit 0.

  // The speculative state, which a squash restores.
  struct History {
    Directions directions = 0;
    ReturnStack returns;
  };

  struct Prediction {
    Address target;
    bool from_decoder;  // The BTB missed, and the target is known only after decoding.
  };

  explicit Predictor(const CoreConfig& config);

  // `start` must outlive the run.
  void reset(const StartState& start);
  Prediction predict(const Branch& branch, const History& history) const;
  // `history` is what `predict` saw.
  void train(const Branch& branch, Directions history, Address target);
  // Moves `history` past a branch that goes to `target`.
  static void advance(const Branch& branch, Address target, bool pushes_return, History& history);

 private:
  static constexpr std::array<int, 5> kHistoryLengths = {0, 6, 16, 44, 128};  // First: bimodal.
  static constexpr size_t kTableSize = 2048;

  // An entry counts only in the epoch that wrote it.
  struct Counter {
    uint64_t epoch = 0;
    uint16_t tag = 0;
    int8_t value = 0;  // Taken from 0 up.
    bool useful = false;
  };
  struct Target {
    uint64_t epoch = 0;
    Address tag = 0;
    Address address = 0;
  };
  struct Place {
    size_t index;
    uint16_t tag;
  };

  static Place place_in(int table, Address pc, Directions history);
  // The table with the longest matching history below `limit`, or -1.
  int provider(int limit, Address pc, Directions history) const;
  bool direction_from(int table, Address pc, Directions history) const;
  void train_direction(Address pc, Directions history, bool taken);
  Address btb_tag(Address pc) const;

  const CoreConfig& config_;
  std::vector<Counter> counters_;
  std::vector<Target> btb_;
  const StartState* start_ = nullptr;
  uint64_t epoch_ = 0;
};

}  // namespace seqct
