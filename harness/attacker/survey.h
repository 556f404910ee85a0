// Explores a program's sequential paths, before any design is tested on it.
#pragma once

#include "harness/attacker/plan.h"
#include "harness/attacker/search.h"
#include "harness/startup/secret_use.h"

namespace seqct {

struct Terrain {
  uint64_t seed = 0;
  std::vector<Range> objects;          // Sorted and disjoint.
  std::vector<TrainedTarget> targets;  // That start-up took.
  bool software_only = false;          // Then the plans need no levers.
};

struct Survey {
  std::vector<Plan> plans;        // One for each call that is worth testing.
  std::vector<Plan> abridged;     // The same, without what long calls only repeat.
  std::optional<Ending> endless;  // In their place, if the first call never ends.
  bool lacks = false;             // A run met an instruction that its processor does not have.
  uint64_t calls = 1;
  bool more_calls = false;  // The program was stopped when it might have made more.
  std::vector<Side> unreached;
  uint64_t discarded = 0;
  std::vector<SecretUse> secrets;
  bool draws_secrets = false;
  bool runs_crypto = false;
  uint64_t code_digest = 0;  // Of the edges that the observed calls took.
};

// Throws std::invalid_argument if nothing is secret.
Survey survey(Program program, const Terrain& terrain);

}  // namespace seqct
