// Judges one program on one design, one class of equivalent inputs at a time.
#pragma once

#include <functional>

#include "harness/relational/campaign.h"
#include "harness/relational/partners.h"

namespace seqct {

class Trial {
 public:
  // The control runs on `baseline`. Its leaks are counted, and are no findings.
  enum class Role : bool { kSubject, kControl };

  // A partner always runs on the model before it is reported. Unless `models_every_case`, one whose
  // hardware trace is the base's runs there only now and then, to show that taint has not erred.
  // One that takes the base's steps on every path is not timed again, except for the first.
  Trial(Tester& tester, Model& model, Role role, uint64_t number, bool models_every_case,
        BatchResult& result);

  // Runs the base from `start`, and compares `count` partners with it. `next` makes each.
  void judge(const Partners& partners, const StartState& start, uint64_t count,
             const std::function<Partners::Partner()>& next);

  bool leaks() const { return violations_; }

 private:
  enum class Judgement { kUnjudged, kIneffective, kAlike, kViolation };

  Judgement judge(const Partners& partners, const HardwareRun& base, const StartState& start,
                  Partners::Partner partner);
  HardwareRun run(const Input& input, const StartState& start, bool records);
  void report(Cause cause, const Pair& pair);

  Tester& tester_;
  Model& model_;
  const Role role_;
  const uint64_t number_;
  BatchResult& result_;
  const Design& design_;
  Tally& tally_;
  Coverage& coverage_;
  bool models_every_case_;
  uint64_t partners_ = 0;
  uint64_t violations_ = 0;
  bool mispredicted_ = false;
};

}  // namespace seqct
