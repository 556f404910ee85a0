// Follows taint along the wrong paths that a design really runs.
#pragma once

#include <deque>
#include <map>

#include "harness/attacker/gauge.h"
#include "harness/relational/tester.h"
#include "machine/call_stack.h"

namespace seqct {

class WrongPaths : private Follower, private Driver {
 public:
  // A wrong-path instruction that did something with a secret that the observer can see.
  struct Leak {
    Speculation speculation;
    std::string transmitter;
    std::vector<Address> callers;
    Labels labels = 0;
    // For a branch: what set its flags, and the size of that.
    std::optional<Site> comparison;
    int bytes = 0;
    uint64_t digest = 0;  // Of what it showed.
  };
  // A wrong-path load whose address public inputs choose.
  struct Reach {
    Site site;
    Source source;
    Address lever;  // The branch or the store that keeps its wrong path open.
    Labels labels;
    std::vector<Range> secrets;  // Where they lay at that moment.
  };
  struct Run {
    HardwareRun hardware;
    std::map<std::pair<Address, Source>, Leak> leaks;
    std::vector<Reach> reaches;
    bool transmits = false;  // Whether or not the observer could see it at once.
  };

  explicit WrongPaths(Tester& tester);

  Run follow(const Input& input, const StartState& start, std::optional<Secrecy> by_word = {});
  // On whichever path `site` comes to lie.
  std::optional<uint64_t> read(Site site, Gauge::Reading reading, const Input& input,
                               const StartState& start);

  const Taint& taint() const { return *taint_; }
  // Instructions, and something for each run.
  uint64_t spent() const { return spent_; }

 private:
  struct Suspect {
    const Instruction* instruction;
    Leak leak;
    Exposure exposure;
    Partial address;
    uint16_t size;
  };
  struct Overwritten {
    Address pc;
    Range range;
    std::array<Labels, kLineSize> labels;
  };
  struct Checkpoint {
    uint64_t stores;
    CallStack calls;
  };

  struct Landing {
    Machine::Landing machine;
    Taint taint;
  };

  void start() override;
  void step(const Step& step, uint64_t number, Speculation speculation) override;
  void bypassed(Range range, Address store) override { bypass_ = {store, range}; }
  void checkpoint() override;
  void rollback() override;
  void event(const Event& event, uint64_t number) override;
  void step(const Step&) override {}
  void unobserved(const Step& step) override { taint_->step(step); }
  void skipping(const Repeat& repeat) override;
  void entered() override;

  Exposure step_taint(const Step& step);
  void note_reach(Site site, Speculation speculation, Labels labels);
  void weigh(const Suspect& suspect, const Event& event);
  bool shows(const Suspect& suspect, const Event& event) const;
  bool sees(Event::Kind kind) const;

  Tester& tester_;
  Machine& machine_;
  std::optional<Taint> taint_;  // Always there. A landing replaces it.
  std::optional<Secrecy> by_word_;
  uint64_t spent_ = 0;
  // Of the long skips on the latest input, by where they end.
  Input input_;
  std::map<uint64_t, Landing> landings_;
  std::optional<uint64_t> wanted_landing_;

  Run run_;
  Occurrences occurrences_;
  CallStack calls_;
  std::optional<std::pair<Site, int>> flags_;
  std::optional<std::pair<Address, Range>> bypass_;
  Address bypassed_store_ = 0;      // By the load that began the current wrong path.
  std::deque<Overwritten> stores_;  // The latest ones on the current path.
  uint64_t store_count_ = 0;
  std::vector<Checkpoint> checkpoints_;
  std::map<uint64_t, Suspect> suspects_;  // By number.
  uint64_t number_ = 0;
  std::vector<std::pair<Event, uint64_t>> early_;  // Events that came before their step.
};

}  // namespace seqct
