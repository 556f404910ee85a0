// What a campaign's batches and their results hold.
#pragma once

#include "harness/relational/messages.h"

namespace seqct {

SEQCT_FIELDS(Features, v1, v2, rsb, v4, redirect, interference, cpu)
SEQCT_FIELDS(Batch, seed, first_program, cases, features, revizor_code, models_every_case,
             keeps_programs)
SEQCT_FIELDS(CampaignCounts, mispredicting_programs, small_core_programs, unmodelled_cases,
             repeated_cases, skipped_programs)
SEQCT_FIELDS(Coverage, counts)
SEQCT_FIELDS(BatchResult, tally, control, counts, findings, cpu_seconds, coverage, programs,
             classes, control_classes, generated_classes)

}  // namespace seqct
