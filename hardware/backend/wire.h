// The fields of the messages that every backend knows. Stored findings hold the same maps, so
// changing a name or an enumerator's value here changes their format (see docs/formats.md).
#pragma once

#include "hardware/backend/backend.h"
#include "hardware/backend/core_config.h"
#include "hardware/backend/packing.h"
#include "hardware/traces/validation.h"
#include "machine/validation.h"

namespace seqct {

SEQCT_ENUM(Secrecy,
           {{Secrecy::kSecret, "secret"}, {Secrecy::kPublic, "public"}, {Secrecy::kFree, "free"}})
SEQCT_ENUM(Ending::Kind, {{Ending::Kind::kCrash, "crash"},
                          {Ending::Kind::kFinished, "finished"},
                          {Ending::Kind::kUnsupported, "unsupported"},
                          {Ending::Kind::kFault, "fault"},
                          {Ending::Kind::kTimeout, "timeout"}})

SEQCT_ENUM(StartState::Cached, {{StartState::Cached::kNothing, "nothing"},
                                {StartState::Cached::kCode, "code"},
                                {StartState::Cached::kSecrets, "secrets"},
                                {StartState::Cached::kSome, "some"},
                                {StartState::Cached::kEverything, "everything"}})
SEQCT_ENUM(StartState::Bias, {{StartState::Bias::kNotTaken, "not-taken"},
                              {StartState::Bias::kTaken, "taken"},
                              {StartState::Bias::kMixed, "mixed"}})

SEQCT_NAMED(Source, kLatency)
SEQCT_NAMED(Event::Kind, kEnd)
SEQCT_FIELDS(Speculation, source, origin)
SEQCT_FIELDS(Event, kind, level, address, cycle, pc, speculation)
SEQCT_NAMED(Resource, kSquash)
SEQCT_FIELDS(Passage, pc, fetched, dispatched, issued, completed, left, committed, speculation,
             held_at_dispatch, held_at_issue)
SEQCT_FIELDS(Range, begin, end)
SEQCT_FIELDS(Region, range, writable, executable)
SEQCT_FIELDS(Contents, address, bytes)
SEQCT_FIELDS(Registers, general, vector, flags, fs_base, pc, mxcsr, x87_control, wide)
SEQCT_FIELDS(Bounds, lowest, highest)
SEQCT_FIELDS(Slot, address, size, secrecy, in_register, lasting, bystander, bounds)
SEQCT_FIELDS(Calls, resume, observed, fresh_from)
SEQCT_FIELDS(Heap, brk, mappings, reserved)
SEQCT_FIELDS(Repeat, pc, instructions)
SEQCT_FIELDS(Program, regions, contents, registers, heap, exit, slots, crypto, instruction_limit,
             stop_after, skipped, calls, secret_randomness, runtime_data, kept, cpu, clock)
SEQCT_FIELDS(Injection, faulting, value)
SEQCT_FIELDS(Input, bytes, declassified, injection, secret_seed, public_seed, secret_draws,
             public_draws, is_partner)
SEQCT_FIELDS(Ending, kind, pc, detail)
SEQCT_FIELDS(Outcome, ending, instructions, digest)
SEQCT_FIELDS(PatternElement, offset, repetitions)
SEQCT_FIELDS(TraceElement, pattern_index, pattern_size, trace_counter)
SEQCT_FIELDS(EncodedTrace, patterns, elements, far_targets)
SEQCT_FIELDS(Hint, pc, mark, offset, trace, guarded, profiled_targets)
SEQCT_FIELDS(TraceSet, hints)
SEQCT_FIELDS(TrainedTarget, pc, target)
SEQCT_FIELDS(StartState, cached, bias, seed, interrupt_every, interrupts_flush_btu, targets, late,
             full, small_core)
SEQCT_FIELDS(BtuConfig, entries, associativity)
SEQCT_FIELDS(CacheConfig, bytes, associativity, latency)
SEQCT_FIELDS(UnitConfig, count, latency, pipelined)
SEQCT_NAMED(Prefetching, kStride)
SEQCT_FIELDS(CoreConfig, width, rob_entries, issue_queue_entries, load_queue_entries,
             store_queue_entries, integer_registers, vector_registers, mshrs, btu, l1d, l1i, l2, l3,
             dram_nanoseconds, gigahertz, fetch_to_dispatch, fetch_to_decode, integer, multiplier,
             divider, vector, floating, load_ports, store_ports, tlb_entries, page_walk_latency,
             btb_entries, btb_tag_bits, prefetcher, straight_line, ssbd, l1d_blocks,
             wrong_paths_train, l1i_perfect, instant_undo, false_dependencies, waits_for_carry)
SEQCT_FIELDS(BranchCounters, crypto, replayed, replayed_wrongly, first_replayed_wrongly)
SEQCT_FIELDS(BtuCounters, hits, misses, evictions, refills, rollbacks)
SEQCT_FIELDS(PipelineActivity, fetched, dispatched, committed, integer, multiplier, vector, loads,
             stores, calls, integer_reads, integer_writes, vector_reads, vector_writes)
SEQCT_FIELDS(Counters, cycles, squashes, mispredictions, predictor_lookups, branches, btu, activity)

}  // namespace seqct
