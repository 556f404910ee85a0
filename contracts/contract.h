// A contract says what a program may leak: an observation clause applied along the paths that an
// execution clause explores (Guarnieri et al., "Hardware-Software Contracts for Secure
// Speculation").
#pragma once

#include <string>
#include <string_view>

#include "machine/types.h"

namespace seqct {

struct ObservationClause {
  std::string_view name;
  bool control_flow = true;
  // Addresses are seen in units of this size. Above 1, so is staying in the same unit: not at all.
  Address granule = 1;
  bool division_operands = false;
  bool values = false;  // Loaded values and the initial registers.
  // The strongest observer whose view this clause describes.
  std::string_view observer = "full";
};

struct ExecutionClause {
  std::string_view name;
  bool mispredicts = false;      // Each conditional branch also goes the wrong way.
  bool bypasses_stores = false;  // Each store is also skipped.
  bool injects = false;  // Each load that the attacker makes fault also returns their value.

  bool is_sequential() const { return !mispredicts && !bypasses_stores && !injects; }
};

struct Contract {
  ObservationClause observation;
  ExecutionClause execution;
  // The execution clause's wrong paths are at most this long and this deeply nested.
  int window = 256;
  size_t nesting = 2;

  // From "OBSERVATION-EXECUTION", or the other way round; `seq` may be left out. Throws
  // std::invalid_argument.
  static Contract named(std::string_view name);
  std::string name() const;
};

}  // namespace seqct
