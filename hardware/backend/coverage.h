// Counts the microarchitectural situations that runs reach. It tells a reader what a campaign
// tested, and guides AFL++.
#pragma once

#include <array>
#include <map>
#include <string>

#include "hardware/backend/event.h"
#include "hardware/backend/instruction_class.h"
#include "hardware/defence/frontend.h"
#include "machine/instruction.h"

namespace seqct {

class Coverage {
 public:
  static constexpr size_t kSources = 5, kTransmitters = 5, kRegions = 4, kDepths = 3;
  static constexpr size_t kBranchKinds = 7, kSteerings = 8, kHolds = 3;
  static constexpr size_t kTransient = kSources * kTransmitters * kRegions * kDepths;
  static constexpr size_t kSteered = kBranchKinds * kSteerings;
  static constexpr size_t kFirstHeld = kTransient + kSteered + kBranchKinds * (kSources + 1);
  static constexpr size_t kFirstParted = kFirstHeld + kHolds * kTransmitters * 2;
  static constexpr size_t kFirstClass = kFirstParted + kTransmitters;
  static constexpr size_t kSize = kFirstClass + kInstructionClasses * kSources;

  // What keeps an operation that has its operands from issuing. A unit is one that is not
  // pipelined.
  enum class Hold : uint8_t { kUnit, kMshr, kDesign };

  using Counts = std::array<uint64_t, kSize>;

  // An instruction issued on a wrong path.
  void transient(Source source, const Instruction& instruction, bool began_in_crypto,
                 bool in_crypto, size_t depth, std::span<const Access> accesses = {});
  // A crypto branch was steered. `before` and `after` are the BTU's counters around that.
  void steered(const Branch& branch, const Steering& steering, const BtuCounters& before,
               const BtuCounters& after, bool transient);
  // Fetch came to crypto code by way of `via`, with an older prediction unresolved.
  void reached_gate(BranchKind via, Source source);
  void held(Hold hold, const Instruction& instruction, bool transient);
  // On a wrong path, an instruction did something else for a partner than for its input.
  void parted(const Instruction& instruction);

  // Empty for a combination that no design can reach, and for the points of instruction classes.
  static std::string name_of(size_t point);
  // How often each class ran on each kind of wrong path, by their names. Leaves out what never did.
  std::map<std::string, std::map<std::string, uint64_t>> classes() const;

  Counts counts{};
};

}  // namespace seqct
