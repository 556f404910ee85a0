#include "harness/startup/startup.h"

#include <utility>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

// The entry function returns here instead of to its caller, so that no path, right or wrong, runs
// on into code that is not under test.
constexpr Range kExitPage{0x7000'0000'0000, 0x7000'0000'1000};

Outcome run_as_loaded(Machine& machine) {
  struct : Driver {
    void step(const Step&) override {}
  } idle;
  return machine.run(input_in_memory(machine), idle);
}

// Turns the buffers that start-up marks into slots, and follows the secrets that it reads.
class StartUpWatcher : public Driver {
 public:
  StartUpWatcher(const Machine& machine, std::vector<Range> secrets)
      : derivation(machine, std::move(secrets)), machine_(machine) {}

  std::vector<Slot> slots;
  Derivation derivation;

 private:
  void step(const Step& step) override {
    derivation.step(step);
    if (!step.instruction.is_mark()) return;
    const Range range = machine_.marked();
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.address >= range.begin && slot.range().end <= range.end;
    });
    if (step.instruction.effect == Effect::kDeclassify || !range.size()) return;
    const bool secret = step.instruction.effect == Effect::kMarkSecret;
    slots.push_back({range.begin, static_cast<uint32_t>(range.size()),
                     secret ? Secrecy::kSecret : Secrecy::kPublic});
    if (secret) derivation.add_secret(range);
  }

  const Machine& machine_;
};

}  // namespace

Started start_up(const Boot& boot) {
  Linux kernel(boot.files);
  Machine machine(kernel);
  machine.load(boot.process);
  StartUpWatcher watcher(machine, boot.secrets);
  Started started{machine.run({}, watcher).ending};
  started.load_addresses = kernel.load_addresses();
  if (!started.ending.finished()) return started;

  machine.map({kExitPage, false, true});
  machine.write(machine.read(kRsp), {reinterpret_cast<const uint8_t*>(&kExitPage.begin), 8});
  started.program = machine.snapshot();
  started.program.exit = kExitPage.begin;
  started.program.slots = watcher.slots;
  started.read_early = watcher.derivation.read();
  started.derived = watcher.derivation.derived();
  return started;
}

uint64_t length_of(const Program& program) {
  Explorer explorer(program);
  return run_as_loaded(explorer.machine()).instructions;
}

Program advance(Program program, uint64_t instructions) {
  const uint64_t stop_after = std::exchange(program.stop_after, instructions);
  Explorer explorer(program);
  run_as_loaded(explorer.machine());
  program.stop_after = stop_after;
  // The inputs have been used, so they must not be filled again.
  program.slots.clear();
  return explorer.machine().snapshot();
}

}  // namespace seqct
