#include "contracts/model.h"

#include <utility>

#include "machine/digest.h"
#include "machine/operands.h"
#include "machine/system_calls.h"

namespace seqct {
namespace {

using enum Observation::Kind;

// Tells apart the branches that come to lie at one address, by the code on both their sides. The
// rest of the page may hold anything that was there before.
[[gnu::noinline]] uint64_t version_of(const Branch& branch, const Memory& memory) {
  constexpr size_t kSample = 16;
  uint64_t digest = 0;
  for (Address start : {branch.pc, branch.encoded_target}) {
    const Memory::Area* area = memory.find(start);
    if (!area || !area->writable) continue;
    digest = digest_of({area->at(start), std::min(kSample, area->range.end - start)}, digest);
  }
  return digest;
}

}  // namespace

SecretSite& Model::site_at(std::map<Address, SecretSite>& sites, Address pc,
                           Observation::Kind kind) {
  const auto [entry, is_new] = sites.try_emplace(pc, SecretSite{kind});
  if (is_new) entry->second.callers = calls_.callers();
  return entry->second;
}

void Model::note_site(std::map<Address, SecretSite>& sites, const Observation& observation) {
  SecretSite& site = site_at(sites, observation.pc, observation.kind);
  site.digest = combine(site.digest, observation.value);
}

ContractRun Model::run(const Input& input, Block kept) {
  calls_.clear();
  run_ = {.trace = {.kept = kept}};
  exposure_ = {};
  last_code_ = last_data_ = last_pc_ = time_ = 0;
  window_ = contract_.window;
  outer_windows_.clear();
  before_store_.bytes.clear();
  injector_.start(contract_.execution.injects ? input.injection : Injection{});
  substitution_.forget();
  if (contract_.observation.values) {
    for_each_slot(machine_.program().slots, input.bytes, [&](const Slot& slot, auto bytes) {
      if (!slot.in_register) return;
      for (uint8_t byte : bytes) observe({kValue, machine_.program().registers.pc, byte}, 0);
    });
  }
  run_.outcome = machine_.run(input, *this);
  tracking_ = false;
  return std::move(run_);
}

ContractRun Model::run_with_taint(const Input& input) {
  tracking_ = true;
  taint_.start({.skips_stores = contract_.execution.bypasses_stores});
  const std::vector<Taint::Word> registers = taint_.free_words();
  ContractRun result = run(input);
  if (contract_.observation.values) {
    for (const Taint::Word& word : registers) result.exposed |= word.label;
  }
  return result;
}

[[gnu::flatten]] void Model::step(const Step& step) {
  if (!is_sequential_) return step_with_wrong_paths(step);
  if (tracking_) taint_.step(step, exposure_);
  observe(step);
  if (tracking_) calls_.step(step);
}

[[gnu::flatten]] void Model::step_with_wrong_paths(const Step& step) {
  const Instruction& instruction = step.instruction;
  substitution_.undo(machine_);
  if (const Access* victim =
          contract_.execution.injects && !machine_.depth() ? injector_.victim_of(step) : nullptr) {
    enter_wrong_path();
    substitution_.make(machine_, *victim, injector_.value_for(*victim));
  }
  if (!before_store_.bytes.empty()) {
    enter_wrong_path();
    machine_.write(before_store_.address, before_store_.bytes);
    if (tracking_) taint_.skip_last_store();
    before_store_.bytes.clear();
  }
  if (machine_.depth()) {
    const bool fence = instruction.effect == Effect::kLoadFence ||
                       instruction.effect == Effect::kMemoryFence ||
                       instruction.effect == Effect::kCpuid;
    if (fence || window_-- == 0) return leave_wrong_path();
  }
  if (tracking_) taint_.step(step, exposure_);
  observe(step);
  if (tracking_ && !machine_.depth()) calls_.step(step);
  if (contract_.execution.bypasses_stores && machine_.depth() < contract_.nesting && !step.faults) {
    for (const Access& access : step.accesses) {
      if (access.writes) before_store_ = {access.address, machine_.memory().read(access.range())};
    }
  }
}

void Model::observe(const Step& step) {
  const ObservationClause& clause = contract_.observation;
  const Instruction& instruction = step.instruction;
  const Address pc = instruction.pc();
  // No clause observes which bytes ran, but they decide everything that follows.
  run_.exposed |= exposure_.code;
  if (exposure_.code & kSecretLabel) note_site(run_.secret_sites, {kBranch, pc, 0});
  if (clause.granule > 1) {  // Reaching another unit of code is the previous instruction's doing.
    observe_units(kBranch, std::exchange(last_pc_, pc), {pc, instruction.next()}, last_code_);
  }
  if (instruction.by_element) {
    const Observation mask{instruction.stores ? kStore : kLoad, pc, step.enabled};
    // The mask decides which units a coarser clause sees, even when it enables nothing.
    if (clause.granule == 1)
      observe(mask, exposure_.address);
    else if (step.accesses.empty() && exposure_.address & kSecretLabel)
      note_site(run_.secret_sites, mask);
    run_.exposed |= exposure_.address;
  }
  for (const Access& access : step.accesses) {
    const auto kind = access.writes ? kStore : kLoad;
    if (clause.granule > 1) {
      observe_coarsely(
          kind, pc, access.range(),
          exposure_
              .secret_address_bits[instruction.by_element ? 0 : &access - step.accesses.begin()]);
    } else {
      observe({kind, pc, access.address}, exposure_.address);
    }
    if (clause.values && access.reads && !step.faults) {
      for (size_t done = 0; done < access.size; done += 8) {
        const size_t size = std::min<size_t>(8, access.size - done);
        observe({kValue, pc, machine_.memory().read_word(access.address + done, size)},
                exposure_.loaded);
      }
    }
  }
  if (instruction.effect == Effect::kSyscall) {
    observe({kSystemCall, pc, inputs_of_call(machine_).digest}, exposure_.computed);
  }
  if (instruction.is_request && !machine_.depth()) observe_request(instruction);
  // Nothing but taint has a use for the operands that the contract does not observe.
  if (instruction.is_variable_time() &&
      (clause.division_operands || exposure_.operands & kSecretLabel)) {
    const Observation operands{kOperand, pc, operands_of(step, machine_).digest};
    if (clause.division_operands) {
      observe(operands, exposure_.operands);
    } else {
      note_site(run_.secret_divisions, operands);
    }
  }
}

void Model::observe_request(const Instruction& request) {
  const Range range = machine_.asserted();
  if (!range.size()) return;
  observe({kAssertion, request.pc(), digest_of(machine_.memory().read(range), 0)},
          tracking_ ? taint_.all_of(range) : 0);
}

void Model::observe_coarsely(Observation::Kind kind, Address pc, Range range,
                             uint64_t secret_bits) {
  const Address granule = contract_.observation.granule;
  const Partial address{range.begin, secret_bits};
  if (secret_bits &&
      (secret_bits >= granule || address.highest() % granule + range.size() > granule)) {
    note_site(run_.secret_sites, {kind, pc, range.begin / granule + (range.end - 1) / granule});
  }
  run_.exposed |= exposure_.address;
  observe_units(kind, pc, range, last_data_);
}

void Model::observe_units(Observation::Kind kind, Address pc, Range range, Address& last) {
  const Address mask = ~(contract_.observation.granule - 1);
  for (Address unit : {range.begin & mask, (range.end - 1) & mask}) {
    if (std::exchange(last, unit) != unit) observe({kind, pc, unit}, 0);
  }
}

void Model::observe(Observation observation, Labels labels) {
  run_.trace.add(static_cast<uint64_t>(observation.kind) * kGoldenRatio + observation.value,
                 observation);
  run_.exposed |= labels;
  if (labels & kSecretLabel) note_site(run_.secret_sites, observation);
}

[[gnu::flatten]] void Model::branched(const Instruction& branch, Address target) {
  const ObservationClause& clause = contract_.observation;
  const Observation observation{kBranch, branch.pc(), target};
  if (clause.control_flow && clause.granule == 1) {
    observe(observation, exposure_.branch);
  } else {  // The path still decides which accesses follow.
    run_.exposed |= exposure_.branch;
    if (exposure_.branch & kSecretLabel) {
      SecretSite& site = site_at(run_.secret_sites, branch.pc(), kBranch);
      uint8_t& sides = site.directions[version_of(branch.branch, machine_.memory())];
      if (branch.branch.kind == BranchKind::kConditional) sides |= target == branch.next() ? 1 : 2;
    }
  }
  if (contract_.execution.mispredicts && branch.branch.kind == BranchKind::kConditional &&
      !branch.repeats && machine_.depth() < contract_.nesting) {
    enter_wrong_path();
    machine_.jump(target == branch.next() ? branch.branch.encoded_target : branch.next());
  }
}

void Model::enter_wrong_path() {
  outer_windows_.push_back(window_);
  machine_.checkpoint();
  if (tracking_) taint_.checkpoint();
}

void Model::leave_wrong_path() {
  window_ = outer_windows_.back();
  outer_windows_.pop_back();
  before_store_.bytes.clear();
  substitution_.forget();
  machine_.rollback();
  if (tracking_) taint_.rollback();
}

}  // namespace seqct
