#include "harness/attacker/census.h"

#include "contracts/taint.h"

namespace seqct {
namespace {

// Calls that take one path can still have other wrong paths, so a short program has these first
// calls tested in any case, and its last.
constexpr uint64_t kFirstCalls = 4, kShortProgram = 200'000;

class Novelty : public Driver {
 public:
  explicit Novelty(const Machine& machine) : machine_(machine), taint_(machine) { taint_.start(); }

  std::vector<uint64_t> calls{0};

 private:
  void step(const Step& step) override {
    const Exposure exposure = taint_.step(step);
    const auto has = [](Labels labels, Labels kind) { return uint64_t{(labels & kind) != 0}; };
    const uint64_t uses =
        has(exposure.computed, kSecretLabel) | has(exposure.address, kSecretLabel) << 1 |
        has(exposure.computed, kPublicLabel) << 2 | has(exposure.address, kPublicLabel) << 3;
    if (seen_.try_emplace(step.instruction.pc() << 4 | uses).second &&
        calls.back() != machine_.call()) {
      calls.push_back(machine_.call());
    }
  }
  void unobserved(const Step& step) override { taint_.step(step); }

  const Machine& machine_;
  Taint taint_;
  tsl::robin_map<uint64_t, bool, Scramble> seen_;
};

}  // namespace

Census take_census(Machine& machine, const Input& input) {
  Novelty novelty(machine);
  const Outcome outcome = machine.run(input, novelty);
  Census census{machine.call() + 1, novelty.calls, outcome.ending.kind != Ending::Kind::kFault};
  if (outcome.instructions < kShortProgram) {
    for (uint64_t call = 1; call < std::min(census.calls, kFirstCalls); ++call)
      census.notable.push_back(call);
    census.notable.push_back(census.calls - 1);
    std::ranges::sort(census.notable);
    census.notable.erase(std::ranges::unique(census.notable).begin(), census.notable.end());
  }
  return census;
}

}  // namespace seqct
