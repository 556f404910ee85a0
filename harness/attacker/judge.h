// Judges the pairs of one program, and keeps a finding for each instruction at fault.
#pragma once

#include <set>

#include "harness/attacker/wrong_paths.h"

namespace seqct {

class Judge {
 public:
  enum class Mode {
    kSoftware,  // No core runs, and a variable-time operand is the software's fault.
    kPairs,     // A difference is blamed on the instruction at which it first shows,
    kTaint,     // and also on each later one that shows a secret on a wrong path.
  };

  Judge(Tester& tester, Mode mode, Tally& tally)
      : tester_(tester), mode_(mode), tally_(tally), wrong_paths_(tester) {}

  // Returns whether the pair could be judged. One that is `rehearsed` needs no core.
  bool judge(const Pair& pair, const Tester::Expectation& expected, bool rehearsed = false);
  // Notes the leaks of a run as suspects. Returns those that are new.
  std::vector<std::pair<Address, Source>> suspect(const WrongPaths::Run& run, const Pair& pair);
  void report(const Cause& cause, const Pair& pair);
  // Adds the suspects that no pair has shown to leak.
  std::vector<Finding> finish();

  bool has_shown(Address pc, Source source) const {
    return reported_.contains({pc, Cause::Kind::kViolation, source});
  }
  bool has_found(Cause::Kind kind) const;
  WrongPaths& wrong_paths() { return wrong_paths_; }

 private:
  using Sites = std::map<Address, SecretSite>;

  Cause cause_at(Cause::Kind kind, Address pc, const SecretSite& site) const;
  Cause cause_at(Cause::Kind kind, Address pc, const WrongPaths::Leak& leak) const;
  void note_suspects(const Sites& sites, Source source, const Pair& pair);
  void report_differences(const Sites& first, const Sites& second, Cause::Kind kind,
                          const Pair& pair);
  void explain(const Pair& pair);

  Tester& tester_;
  const Mode mode_;
  Tally& tally_;
  WrongPaths wrong_paths_;
  std::vector<Finding> findings_;
  std::set<std::tuple<Address, Cause::Kind, Source>> reported_;
  std::map<std::pair<Address, Source>, Finding> suspects_;
  std::map<Address, std::map<uint64_t, uint8_t>> directions_;
  bool located_ = false;
  int explanations_ = 0;
};

}  // namespace seqct
