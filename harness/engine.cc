// The Python extension. Arguments and results are MessagePack, which engine.py hides.
#include <nanobind/nanobind.h>

#include "gem5-cassandra/backend/wire.h"
#include "harness/relational/campaign.h"
#include "harness/relational/check.h"
#include "harness/relational/measure.h"
#include "harness/relational/startup.h"

namespace seqct {

NLOHMANN_JSON_SERIALIZE_ENUM(Cause::Kind, {{Cause::Kind::kCrash, "crash"},
                                           {Cause::Kind::kViolation, "violation"},
                                           {Cause::Kind::kNotConstantTime, "not-constant-time"},
                                           {Cause::Kind::kTaintOnly, "taint-only"},
                                           {Cause::Kind::kStaleTrace, "stale-trace"},
                                           {Cause::Kind::kDisagreement, "disagreement"},
                                           {Cause::Kind::kUnsupported, "unsupported"},
                                           {Cause::Kind::kFault, "fault"},
                                           {Cause::Kind::kTimeout, "timeout"}})
NLOHMANN_JSON_SERIALIZE_ENUM(BranchReport::Status,
                             {{BranchReport::Status::kSingleTarget, "single-target"},
                              {BranchReport::Status::kTraced, "traced"},
                              {BranchReport::Status::kSecretDependent, "secret-dependent"},
                              {BranchReport::Status::kInputDependent, "input-dependent"},
                              {BranchReport::Status::kInconsistent, "inconsistent"},
                              {BranchReport::Status::kTooIrregular, "too-irregular"}})

void to_json(nlohmann::json& out, Source source) { out = name_of(source); }
void from_json(const nlohmann::json& in, Source& source) {
  for (source = Source::kLatency; source != Source::kSequential && in != name_of(source);) {
    source = static_cast<Source>(static_cast<int>(source) - 1);
  }
}

SEQCT_FIELDS(Settings, design, contract, observer, procedure, core)
SEQCT_FIELDS(Pair, inputs, start)
SEQCT_FIELDS(Cause, kind, source, pc, origin, pc_in_crypto, origin_in_crypto, transmitter,
             instruction, origin_instruction, detail)
SEQCT_FIELDS(Finding, cause, program, traces, pair, program_number, occurrences)
SEQCT_FIELDS(Tally, programs, leaking_programs, cases, simulated_cases, effective_cases,
             violating_cases, unjudged_cases, instructions, cycles, crypto_branches,
             replayed_branches, wrongly_replayed_branches, btu_evictions)
SEQCT_FIELDS(Features, v1, v2, rsb, v4, redirect)
SEQCT_FIELDS(Batch, seed, first_program, cases, features)
SEQCT_FIELDS(BatchResult, tally, control, findings)
SEQCT_FIELDS(BranchReport, pc, status, executions, vanilla_size)
SEQCT_FIELDS(CheckBudget, seed, instructions, fewest_pairs, most_pairs)
SEQCT_FIELDS(CheckResult, tally, findings, traces, branches)
SEQCT_FIELDS(Trial, inputs, outputs, start, seed, reads_clock)
SEQCT_FIELDS(Measurement, instructions, counters, outputs, problem)
SEQCT_FIELDS(Observed, kinds, pcs, values, problem)
SEQCT_FIELDS(Boot, process, files)
SEQCT_FIELDS(Started, ending, program, load_addresses)

namespace {

namespace nb = nanobind;
using nlohmann::json;

std::span<const uint8_t> view(const nb::bytes& bytes) {
  return {static_cast<const uint8_t*>(bytes.data()), bytes.size()};
}

// Calls `function(first..., the packed list of arguments...)` and packs the result.
template <typename... Arguments, typename Function, typename... First>
nb::bytes call(Function function, const nb::bytes& packed, First&... first) {
  auto arguments = unpack<std::tuple<Arguments...>>(view(packed));
  const Bytes result = pack(
      std::apply([&](auto&... each) { return function(first..., std::move(each)...); }, arguments));
  return nb::bytes(result.data(), result.size());
}

template <typename Result, typename... Arguments>
auto method(Result (*function)(Tester&, Arguments...)) {
  return [function](Tester& tester, const nb::bytes& packed) {
    return call<std::decay_t<Arguments>...>(function, packed, tester);
  };
}

template <typename Result, typename... Arguments>
auto function(Result (*function)(Arguments...)) {
  return [function](const nb::bytes& packed) {
    return call<std::decay_t<Arguments>...>(function, packed);
  };
}

json catalogue() {
  json result{{"core", CoreConfig{}}, {"cases_per_program", kCasesPerProgram}};
  for (const Design& design : Design::all()) {
    result["designs"].push_back({{"name", design.name},
                                 {"description", design.description},
                                 {"leaks_through", design.leaks_through}});
  }
  for (const ObserverKind& observer : ObserverKind::all()) {
    result["observers"].push_back({{"name", observer.name}, {"description", observer.description}});
  }
  return result;
}

// The same settings with every name checked and in its usual spelling.
Settings canonical(Settings settings) {
  const Contract contract = Contract::named(settings.contract);
  settings.contract = contract.name();
  if (settings.observer.empty()) settings.observer = contract.observation.observer;
  ObserverKind::named(settings.observer);
  Design::named(settings.design);
  Procedure::named(settings.procedure);
  return settings;
}

}  // namespace

NB_MODULE(_engine, module) {
  module.def("catalogue", function(catalogue));
  module.def("canonical", function(canonical));
  module.def("merged", function(merged));
  module.def("start_up", function(start_up));
  module.def("find_crypto", function(find_crypto));
  nb::class_<Tester>(module, "Tester")
      .def("__init__",
           [](Tester* self, const nb::bytes& settings) {
             new (self) Tester(unpack<Settings>(view(settings)));
           })
      .def("fuzz", method(fuzz))
      .def("check", method(check))
      .def("replay", method(replay))
      .def("measure", method(measure))
      .def("observe", method(observe));
}

}  // namespace seqct
