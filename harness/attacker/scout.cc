#include "harness/attacker/scout.h"

#include <utility>

#include "contracts/inputs.h"
#include "machine/linux.h"

namespace seqct {

namespace {
constexpr std::string_view kAborted = "the program aborted";
}

Input own_input(const Program& program, const Input& in_memory, Random& random) {
  Input input{.bytes = in_memory.bytes, .secret_seed = random.next()};
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (slot.secrecy != Secrecy::kPublic) random.fill(bytes);
  });
  keep_in_bounds(program.slots, input.bytes);
  return input;
}

Outcome Scout::run(const Input& input, Driver& driver) {
  const Outcome outcome = machine_.run(input, driver);
  spent_ += cost_of(outcome, input);
  return outcome;
}

Scout::Run Scout::follow(const Input& input) {
  taint_.start({.by_word = Secrecy::kPublic});
  strays_.start(!input.public_seed);
  occurrences_.clear();
  flags_.reset();
  secret_decides_ = false;
  run_ = {};
  run_.outcome = run(input, *this);
  // The verdict has to hear of an unsupported instruction, and of an abort that a secret may
  // decide.
  const Ending& ending = run_.outcome.ending;
  const bool ended_itself = ending.detail.starts_with(kExited) || ending.detail == kAborted;
  run_.is_valid = (ending.finished() || ending.kind == Ending::Kind::kUnsupported ||
                   (ended_itself && secret_decides_)) &&
                  machine_.call() == machine_.program().calls.observed &&
                  !machine_.is_between_calls();
  return std::move(run_);
}

void Scout::step(const Step& step) {
  const Instruction& instruction = step.instruction;
  taint_.step(step, exposure_);
  run_.is_steered |= ((exposure_.address | exposure_.branch) & kPublicLabel) != 0;
  if (strays_.leaves_its_object(step, exposure_)) {
    return machine_.finish(Ending::Kind::kFault, "an access outside its object");
  }
  const bool jumps = instruction.branch.is_indirect();
  if (!jumps && !sets_flags(instruction)) {
    if (flags_ && exposure_.computed & kPublicLabel && instruction.reads & kFlagsAndState) {
      run_.decisions.push_back(*std::exchange(flags_, std::nullopt));
    }
    return;
  }
  const Decision decision{occurrences_.next(instruction.pc()), exposure_.computed,
                          distance_bytes(step), jumps};
  const bool decided = decision.labels & kPublicLabel && !(decision.labels & kSecretLabel) &&
                       decision.site.occurrence < kMostOccurrences;
  if (!jumps) flags_ = decided ? std::optional(decision) : std::nullopt;
  // `sbb` and its kin read the flags of a comparison as they set their own.
  if (decided && (jumps || instruction.operation == Operation::kCompare)) {
    run_.decisions.push_back(decision);
    flags_.reset();
  }
}

void Scout::branched(const Instruction& branch, Address target) {
  secret_decides_ |= (exposure_.branch & kSecretLabel) != 0;
  if (exposure_.branch & kPublicLabel) ++run_.edges[{branch.pc(), target}];
}

std::optional<uint64_t> Scout::distance_at(Site site, const Input& input) {
  struct Reader : Driver {
    Reader(Machine& machine, Site site)
        : machine(machine), gauge(machine, site, Gauge::kDistance) {}
    void step(const Step& step) override {
      gauge.step(step);
      if (gauge.value()) machine.finish(Ending::Kind::kFinished);
    }

    Machine& machine;
    Gauge gauge;
  } reader(machine_, site);
  run(input, reader);
  return reader.gauge.value();
}

}  // namespace seqct
