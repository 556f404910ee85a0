// A design is a core with a defence. These are the rules in which designs differ.
#pragma once

#include <span>
#include <string_view>
#include <vector>

namespace seqct {

enum class BranchRule {
  kPredict,  // The branch predictor, BTB and RSB steer fetch.
  kWait,     // Fetch waits for the branch to execute.
  kReplay,   // Hints and the BTU steer fetch. A branch without either waits.
};

struct Design {
  std::string_view name;
  std::string_view description;
  BranchRule crypto_branches = BranchRule::kPredict;
  BranchRule other_branches = BranchRule::kPredict;
  // Crypto code is not entered while an older predicted branch is unresolved.
  bool gate = false;
  // A load may run ahead of an older store whose address is not yet known.
  bool store_bypass = false;
  // The gadget suites that are expected to leak. Only reports read this; no simulator does.
  std::vector<std::string_view> leaks_through;

  static std::span<const Design> all();
  static const Design& named(std::string_view name);
};

}  // namespace seqct
