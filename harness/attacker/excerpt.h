// A finding keeps only the memory that its runs touch. The rest may be large, and may hold keys
// that have nothing to do with it.
#pragma once

#include <tsl/robin_map.h>

#include "harness/relational/tester.h"

namespace seqct {

// Notes every byte that a machine touches while this exists.
class Touches : private Driver {
 public:
  explicit Touches(Machine& machine) : machine_(machine) { machine.tap(this); }
  ~Touches() override { machine_.tap(nullptr); }

  // Sorted and disjoint.
  std::vector<Range> code() const { return ranges_of(code_); }
  std::vector<Range> data() const { return ranges_of(data_); }

 private:
  using Lines = tsl::robin_map<Address, uint64_t, Scramble>;  // A bit for each byte.

  static std::vector<Range> ranges_of(const Lines& lines);
  void add(Lines& lines, Range range);
  void step(const Step& step) override;

  Machine& machine_;
  Lines code_, data_;
};

// `program` as each of its findings needs it, on this design and on `baseline`.
std::vector<Program> excerpts(Tester& tester, Program program, const TraceSet& traces,
                              const std::vector<Finding>& findings);

}  // namespace seqct
