// Bounds the number of observations that the secrets of a program can cause, from both sides.
#pragma once

#include "harness/leakage/attackers.h"
#include "machine/program.h"

namespace seqct::leakage {

struct Request {
  Geometry cache;
  uint64_t seed = 0;
  uint64_t cases = 0;  // Secrets to try for each public input. 0: by the length of a run.
};

// An instruction that rules out an upper bound.
struct Obstacle {
  Address pc = 0;
  std::string instruction, reason;
};

// Each figure is the greatest over the public inputs that were tried.
struct Estimate {
  PerAttacker<uint64_t> observations{};  // Distinct ones that were seen.
  PerAttacker<double> upper_bits{};      // Meaningless if there is an obstacle.
  std::optional<Obstacle> obstacle;
  Ending ending;            // Of the first run that did not finish, which is also the last run.
  bool exhaustive = false;  // Every secret was tried, so `observations` is exact.
  bool reads_secret = false;
  uint64_t secret_bits = 0, cases = 0, public_inputs = 0, instructions = 0;
};

Estimate estimate(Program program, const Request& request);

}  // namespace seqct::leakage
