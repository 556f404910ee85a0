// The calls that measure cost and leakage.
#include "harness/engine/api.h"
#include "harness/leakage/wire.h"
#include "harness/relational/diagnosis.h"
#include "harness/relational/measure.h"
#include "harness/relational/messages.h"

namespace seqct {

SEQCT_FIELDS(Prepared, traces, outcomes)
SEQCT_FIELDS(Runs, inputs, outputs, start, injection, seed, unverifiable, prepared)
SEQCT_FIELDS(Measurement, instructions, counters, outputs, problem, cpu_seconds)
SEQCT_FIELDS(Observed, kinds, pcs, values, problem)
SEQCT_RESULT(Listed, pc, text)
SEQCT_RESULT(SideBySide, events, parted_at, differs, cycles, passages, listing)

void add_measure_calls(Api& api) {
  api.add("leakage", leakage::estimate);
  api.add("time_model", time_model);
  api.add("prepare", prepare);
  api.add("measure", measure);
  api.add("observe", observe);
  api.add("side_by_side", side_by_side);
}

}  // namespace seqct
