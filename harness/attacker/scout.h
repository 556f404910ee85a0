// Follows the public inputs along a program's sequential path.
#pragma once

#include "harness/attacker/gauge.h"
#include "harness/attacker/strays.h"

namespace seqct {

// The program's own public values, with fresh secrets.
Input own_input(const Program& program, const Input& in_memory, Random& random);

class Scout : private Driver {
 public:
  // A comparison, or an indirect branch, that public inputs decide.
  struct Decision {
    Site site;
    Labels labels;
    int bytes;
    bool is_jump;
  };
  struct Edge {
    Address pc, target;

    auto operator<=>(const Edge&) const = default;
  };
  struct Run {
    Outcome outcome;
    // False if it faulted, timed out, left an object, or ended before the observed call.
    bool is_valid;
    bool is_steered = false;  // Public inputs reached a branch or an address.
    std::vector<Decision> decisions;
    std::map<Edge, uint64_t> edges;  // Of the branches that they decide, with how often.
  };

  // Later executions of one instruction are not decisions of their own.
  static constexpr uint32_t kMostOccurrences = 32;

  Scout(Machine& machine, std::span<const Range> objects)
      : machine_(machine), taint_(machine), strays_(machine, taint_, objects) {}

  Run follow(const Input& input);
  // See Gauge::kDistance. The run ends there.
  std::optional<uint64_t> distance_at(Site site, const Input& input);

  const Taint& taint() const { return taint_; }
  // Instructions, and something for each run.
  uint64_t spent() const { return spent_; }

 private:
  void step(const Step& step) override;
  void unobserved(const Step& step) override { taint_.step(step); }
  void branched(const Instruction& branch, Address target) override;
  Outcome run(const Input& input, Driver& driver);

  Machine& machine_;
  Taint taint_;
  Strays strays_;
  Occurrences occurrences_;
  Exposure exposure_;
  std::optional<Decision> flags_;  // What set them last, unless that is among the decisions.
  bool secret_decides_ = false;
  Run run_;
  uint64_t spent_ = 0;
};

// What starting a run costs, in instructions.
inline uint64_t cost_of(const Outcome& outcome, const Input& input) {
  constexpr uint64_t kStart = 100, kBytesPerInstruction = 16;
  return outcome.instructions + kStart + input.bytes.size() / kBytesPerInstruction;
}

}  // namespace seqct
