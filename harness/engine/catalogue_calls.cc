// The calls that say what the engine offers.
#include <unicorn/unicorn.h>
#include "harness/engine/api.h"
#include "harness/relational/messages.h"
#include "machine/cpuid.h"

namespace seqct {

SEQCT_ENUM(Fault::Trigger, {{Fault::Trigger::kNone, "none"},
                            {Fault::Trigger::kInterrupts, "interrupts"},
                            {Fault::Trigger::kContextSwitches, "context switches"}})
SEQCT_RESULT(Fault, name, description, design, contract, observer, cpu, procedure, trigger)
SEQCT_RESULT(ObserverKind, name, description)
SEQCT_RESULT(Claim, contract, observer)
SEQCT_RESULT(CoreParameter, name, description, value, allowed, embedded_only)

struct DesignEntry {
  std::string_view name, description;
  std::vector<std::string_view> leaks_through;
  bool replays;
  bool only_steers_fetch;  // Or else it needs hooks that only the embedded core has.
  Claim claim;
};
SEQCT_RESULT(DesignEntry, name, description, leaks_through, replays, only_steers_fetch, claim)

struct Catalogue {
  std::vector<DesignEntry> designs;
  std::vector<Fault> faults;
  std::vector<ObserverKind> observers;
  std::vector<std::string> coverage;
  CoreConfig core, small_core = CoreConfig::small();
  uint64_t btu_bits_per_entry = kBitsPerEntry;
  uint64_t cases_per_program = kCasesPerProgram;
  std::map<std::string, Range> sandbox;
  std::vector<int> data_registers;
  std::array<uint32_t, 4> cpuid_features;  // In gem5's order: eax, ebx, edx, ecx.
  std::map<std::string, std::string> versions;
};
SEQCT_RESULT(Catalogue, designs, faults, observers, coverage, core, small_core, btu_bits_per_entry,
             cases_per_program, sandbox, data_registers, cpuid_features, versions)

struct Disassembled {
  Address pc, next;
  std::string text;
  Address target;
};
SEQCT_RESULT(Disassembled, pc, next, text, target)

namespace {

Catalogue catalogue() {
  Catalogue result;
  for (const Design& design : Design::all()) {
    result.designs.push_back({design.name, design.description, design.leaks_through,
                              design.crypto_branches == BranchRule::kReplay, !design.defence,
                              design.claim});
  }
  result.faults.assign(Fault::all().begin(), Fault::all().end());
  result.observers.assign(ObserverKind::all().begin(), ObserverKind::all().end());
  for (size_t point = 0; point < Coverage::kSize; ++point) {
    result.coverage.emplace_back(Coverage::name_of(point));
  }
  result.sandbox = {{"code", sandbox::kCode},     {"constants", sandbox::kConstants},
                    {"public", sandbox::kPublic}, {"secrets", sandbox::kSecrets},
                    {"stack", sandbox::kStack},   {"ways", sandbox::kWays}};
  result.versions = {{"Unicorn", std::to_string(UC_API_MAJOR) + "." + std::to_string(UC_API_MINOR) +
                                     "." + std::to_string(UC_API_PATCH)},
                     {"Zydis", std::to_string(ZYDIS_VERSION_MAJOR(ZydisGetVersion())) + "." +
                                   std::to_string(ZYDIS_VERSION_MINOR(ZydisGetVersion()))},
                     {"g++", __VERSION__}};
  for (const auto each : sandbox::kDataRegisters) result.data_registers.push_back(each);
  result.cpuid_features = {cpuid(1)[0], cpuid(1)[1], cpuid(1)[3], cpuid(1)[2]};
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
std::vector<Disassembled> disassemble_all(const Bytes& bytes, Address address) {
  std::vector<Disassembled> result;
  for (size_t offset = 0; offset < bytes.size();) {
    const auto rest = std::span(bytes).subspan(offset);
    const Instruction instruction = decode(rest, address + offset);
    result.push_back({instruction.pc(), instruction.next(), disassemble(rest, instruction.pc()),
                      instruction.relative_target});
    offset = instruction.next() - address;
  }
  return result;
}

}  // namespace

void add_catalogue_calls(Api& api) {
  api.add("list_catalogue", catalogue);
  api.add("canonical", canonical);
  api.add("core_parameters", parameters_of);
  api.add("with_core_parameters", with_parameters);
  api.add("disassemble", disassemble_all);
}

}  // namespace seqct
