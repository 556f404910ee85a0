// Keeps the Machine on the path that fetch takes. The Machine executes each instruction as it is
// fetched, so it needs a way back wherever the pipeline may later change its mind.
#pragma once

#include "hardware/backend/follower.h"
#include "hardware/defence/sequence.h"
#include "hardware/embedded/recording.h"
#include "machine/injector.h"

namespace seqct {

class Paths {
 public:
  enum class Kind : uint8_t {
    // Before a load that may yet bypass a store. If it does, the Machine comes back, and executes
    // the instructions in flight again with the stale value. That takes no cycles.
    kBookmark,
    kBypass,  // Before a load that did.
    kBranch,  // After a branch that fetch did not follow.
    kTrap,    // Before an instruction that an interrupt or a fault will squash.
  };

  struct Fork {
    Kind kind;
    Sequence sequence;
    Speculation before;
    Injector injector;
    uint64_t serial;
    bool followed;
  };

  explicit Paths(Machine& machine) : machine_(machine) {}

  // A Follower cannot give up a checkpoint, so it is told only of the bookmarks that the Machine
  // comes back to. Those are known from an earlier attempt at the same run.
  void start(const Injection& injection, Follower* follower, Recording* recording, bool again);
  bool follower_missed_a_bookmark() const { return follower_missed_; }

  // The instruction that the Machine executes next.
  Sequence next() const { return next_; }
  void advance() { ++next_; }
  // Of the path that it is on.
  Speculation speculation() const { return speculation_; }
  std::span<const Fork> forks() const { return forks_; }
  // Whether it has gone back since the last call.
  bool take_moved() { return std::exchange(moved_, false); }

  // `injector` is what a return to this fork restores.
  void fork(Kind kind, Sequence sequence, Speculation cause, const Injector& injector);
  // These do nothing if the fork is gone, because the Machine has gone back further.
  void release(Sequence load);
  bool return_to(Kind kind, Sequence sequence);

  Injector& injector() { return injector_; }
  Substitution& substitution() { return substitution_; }

 private:
  std::vector<Fork>::iterator find(Kind kind, Sequence sequence);

  Machine& machine_;
  std::vector<Fork> forks_;
  Sequence next_ = 0;
  Speculation speculation_;
  bool moved_ = false;
  Injector injector_;
  Substitution substitution_;

  Recording* recording_ = nullptr;
  Follower* follower_ = nullptr;
  uint64_t serial_ = 0;
  std::vector<uint64_t> used_bookmarks_;  // By serial.
  bool again_ = false;
  bool follower_missed_ = false;
};

}  // namespace seqct
