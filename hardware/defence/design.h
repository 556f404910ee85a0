// A design is a core with a defence. These are the rules in which designs differ.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hardware/defence/issue_rules.h"

namespace seqct {

enum class BranchRule {
  kPredict,  // The branch predictor, BTB and RSB steer fetch.
  kWait,     // Fetch waits for the branch to execute.
  kReplay,   // Hints and the BTU steer fetch. A branch without either waits.
};

template <typename Rules>
std::unique_ptr<IssueRules> make_rules() {
  return std::make_unique<Rules>();
}

// designs/registry.cc lists them.
struct Design {
  std::string_view name;
  std::string_view description;
  BranchRule crypto_branches = BranchRule::kPredict;
  BranchRule other_branches = BranchRule::kPredict;
  // Crypto code is not entered while an older predicted branch is unresolved.
  bool gate = false;
  // A load may run ahead of an older store that has not executed.
  bool store_bypass = false;
  std::unique_ptr<IssueRules> (*issue_rules)() = nullptr;
  // The gadget suites that are expected to leak. Only reports read this; no simulator does.
  std::vector<std::string_view> leaks_through;

  static std::span<const Design> all();
  // A user's own gem5 CPU, whose rules seqct does not know. It is named by its configuration file.
  static const Design& custom();
  static const Design& named(std::string_view name);
};

}  // namespace seqct
