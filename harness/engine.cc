// The Python extension. Arguments and results are MessagePack, which engine.py hides.
#include <nanobind/nanobind.h>
#include <unicorn/unicorn.h>

#include "harness/leakage/wire.h"
#include "harness/relational/check.h"
#include "harness/relational/crypto_code.h"
#include "harness/relational/footprint.h"
#include "harness/relational/measure.h"
#include "harness/relational/messages.h"
#include "harness/relational/minimize.h"
#include "harness/relational/secret_use.h"
#include "harness/relational/startup.h"
#include "machine/cpuid.h"

namespace seqct {

NLOHMANN_JSON_SERIALIZE_ENUM(BranchReport::Status,
                             {{BranchReport::Status::kSingleTarget, "single-target"},
                              {BranchReport::Status::kTraced, "traced"},
                              {BranchReport::Status::kSecretDependent, "secret-dependent"},
                              {BranchReport::Status::kInputDependent, "input-dependent"},
                              {BranchReport::Status::kInconsistent, "inconsistent"},
                              {BranchReport::Status::kTooIrregular, "too-irregular"}})

SEQCT_FIELDS(BranchReport, pc, status, executions, vanilla_size)
SEQCT_FIELDS(Analysis, traces, branches, runs, instructions, ending, recording_seconds,
             compression_seconds)
SEQCT_FIELDS(CheckBudget, seed, instructions, fewest_pairs, most_pairs)
SEQCT_FIELDS(CheckResult, tally, findings, traces, branches)
SEQCT_FIELDS(Prepared, traces, outcomes)
SEQCT_FIELDS(Runs, inputs, outputs, start, injection, seed, unverifiable, prepared)
SEQCT_FIELDS(Measurement, instructions, counters, outputs, problem, cpu_seconds)
SEQCT_FIELDS(Observed, kinds, pcs, values, problem)
SEQCT_FIELDS(Touched, pc, range, is_code)
SEQCT_FIELDS(Footprint, touched, problem)
SEQCT_FIELDS(Boot, process, files, secrets)
SEQCT_FIELDS(Derived, memory, registers)
SEQCT_FIELDS(Use, pc, address)
SEQCT_FIELDS(Started, ending, program, load_addresses, read_early, derived)
SEQCT_FIELDS(UnreadSecret, address, replaced_bytes, distinct_values)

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
  result["sandbox"] = {{"code", sandbox::kCode},
                       {"constants", sandbox::kConstants},
                       {"public", sandbox::kPublic},
                       {"secrets", sandbox::kSecrets},
                       {"stack", sandbox::kStack}};
  result["btu_bits_per_entry"] = kBitsPerEntry;
  result["versions"] = {
      {"Unicorn", std::to_string(UC_API_MAJOR) + "." + std::to_string(UC_API_MINOR) + "." +
                      std::to_string(UC_API_PATCH)},
      {"Zydis", std::to_string(ZYDIS_VERSION_MAJOR(ZydisGetVersion())) + "." +
                    std::to_string(ZYDIS_VERSION_MINOR(ZydisGetVersion()))},
      {"g++", __VERSION__}};
  result["data_registers"] = sandbox::kDataRegisters;
  // In the order in which gem5 takes them: eax, ebx, edx, ecx.
  result["cpuid"]["features"] = {cpuid(1)[0], cpuid(1)[1], cpuid(1)[3], cpuid(1)[2]};
  for (const Design& design : Design::all()) {
    result["designs"].push_back({{"name", design.name},
                                 {"description", design.description},
                                 {"leaks_through", design.leaks_through},
                                 {"replays", design.crypto_branches == BranchRule::kReplay},
                                 {"runs_on_gem5", !design.issue_rules}});
  }
  for (const Fault& fault : Fault::all()) {
    constexpr const char* triggers[] = {"none", "interrupts", "context switches"};
    result["faults"].push_back({{"name", fault.name},
                                {"description", fault.description},
                                {"design", fault.design},
                                {"contract", fault.contract},
                                {"observer", fault.observer},
                                {"trace_procedure", fault.procedure},
                                {"trigger", triggers[static_cast<int>(fault.trigger)]}});
  }
  for (size_t point = 0; point < Coverage::kSize; ++point) {
    result["coverage"].push_back(Coverage::name_of(point));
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
  settings.lvi |= contract.execution.injects;
  return settings;
}

// The instructions in `bytes`, which lie at `address`.
json disassemble_all(const Bytes& bytes, Address address) {
  json result = json::array();
  for (size_t offset = 0; offset < bytes.size();) {
    const auto rest = std::span(bytes).subspan(offset);
    const Instruction instruction = decode(rest, address + offset);
    result.push_back({{"pc", instruction.pc()},
                      {"next", instruction.next()},
                      {"text", disassemble(rest, instruction.pc())},
                      {"target", instruction.relative_target}});
    offset = instruction.next() - address;
  }
  return result;
}

Analysis analyse_program(Tester& tester, Program program, uint64_t seed) {
  tester.load(std::move(program));
  Analysis analysis = tester.profile(seed);
  // Where the entry function returns to is up to its caller, so that return has no trace.
  std::erase_if(analysis.traces.hints, [&](const Hint& hint) {
    return std::ranges::count(hint.trace.far_targets, tester.program().exit);
  });
  return analysis;
}

}  // namespace

NB_MODULE(_engine, module) {
  module.def("catalogue", function(catalogue));
  module.def("canonical", function(canonical));
  module.def("merged", function(merged));
  module.def("disassemble", function(disassemble_all));
  module.def("link_revizor_code", function(link_revizor_code));
  module.def("leakage", function(leakage::estimate));
  module.def("length_of", function(length_of));
  module.def("advance", function(seqct::advance));
  module.def("start_up", function(start_up));
  module.def("unread_secrets", function(unread_secrets));
  module.def("use_of", function(use_of));
  module.def("find_crypto", function(find_crypto));
  nb::class_<Tester>(module, "Tester")
      .def("__init__",
           [](Tester* self, const nb::bytes& settings) {
             new (self) Tester(unpack<Settings>(view(settings)));
           })
      .def("analyse", method(analyse_program))
      .def("test_inputs", method(test_inputs))
      .def("minimize", method(minimize))
      .def("footprint", method(footprint))
      .def("time_model", method(time_model))
      .def("fuzz", method(fuzz))
      .def("check", method(check))
      .def("replay", method(replay))
      .def("prepare", method(prepare))
      .def("measure", method(measure))
      .def("observe", method(observe));
}

}  // namespace seqct
