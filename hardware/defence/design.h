// A design is a core with a defence. These are the rules in which designs differ.
#pragma once

#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "hardware/defence/defence.h"

namespace seqct {

enum class BranchRule {
  kPredict,  // The branch predictor, BTB and RSB steer fetch.
  kWait,     // Fetch waits for the branch to execute.
  kReplay,   // Hints and the BTU steer fetch. A branch without either waits.
};

// What a load does about older stores that have not executed.
enum class StoreRule {
  kBypass,          // It runs ahead of them, and is squashed if one overlaps it.
  kHoldDependants,  // It goes to memory at once, and its dependants wait for their addresses
                    // (§7.2).
  kWait,            // It waits for all of them, as with Intel's SSBD.
};

// What a design's authors say that it achieves.
struct Claim {
  std::string_view contract = "ct-seq";
  std::string_view observer = "full";
};

using MakeDefence = std::unique_ptr<Defence> (*)();

template <typename T>
std::unique_ptr<Defence> make_defence() {
  return std::make_unique<T>();
}

// designs/registry.cc lists them. The defaults are the baseline's.
struct Design {
  std::string_view name;
  std::string_view description;
  BranchRule crypto_branches = BranchRule::kPredict;
  BranchRule other_branches = BranchRule::kPredict;
  // Crypto code is not entered while an older predicted branch is unresolved.
  bool gate = false;
  StoreRule stores = StoreRule::kBypass;
  MakeDefence defence = nullptr;

  // Only reports read the rest; no simulator does.
  Claim claim;
  // The gadget suites that are expected to leak, under ct-seq and the full observer.
  std::vector<std::string_view> leaks_through = {"v1", "v2",       "rsb",
                                                 "v4", "redirect", "interference"};

  static std::span<const Design> all();
  // A user's own gem5 CPU, whose rules seqct does not know. It is named by its configuration file.
  static const Design& custom();
  static const Design& named(std::string_view name);
};

}  // namespace seqct
