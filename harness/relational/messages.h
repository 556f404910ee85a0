// The harness's part of backend/wire.h.
#pragma once

#include "hardware/backend/wire.h"
#include "harness/relational/campaign.h"

namespace seqct {

SEQCT_ENUM(Cause::Kind, {{Cause::Kind::kCrash, "crash"},
                         {Cause::Kind::kViolation, "violation"},
                         {Cause::Kind::kNotConstantTime, "not-constant-time"},
                         {Cause::Kind::kTaintOnly, "taint-only"},
                         {Cause::Kind::kStaleTrace, "stale-trace"},
                         {Cause::Kind::kDisagreement, "disagreement"},
                         {Cause::Kind::kUnsupported, "unsupported"},
                         {Cause::Kind::kFault, "fault"},
                         {Cause::Kind::kTimeout, "timeout"}})

SEQCT_FIELDS(Settings, design, contract, observer, procedure, fault, lvi, contract_window,
             contract_nesting, core, small_core, gem5_command, custom_gem5_command)
SEQCT_FIELDS(Pair, inputs, start)
SEQCT_FIELDS(Cause, kind, source, pc, origin, pc_in_crypto, origin_in_crypto, transmitter,
             instruction, origin_instruction, detail, caused_by_fault, timelines, parted_at,
             callers, delayed, delayed_instruction, resource)
SEQCT_FIELDS(Finding, cause, program, traces, pair, profile_seed, program_number, occurrences)
SEQCT_FIELDS(Tally, programs, leaking_programs, cases, simulated_cases, effective_cases,
             violating_cases, unjudged_cases, instructions, cycles, crypto_branches,
             replayed_branches, wrongly_replayed_branches, btu_evictions)

}  // namespace seqct
