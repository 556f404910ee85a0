#include "harness/startup/startup.h"

#include <filesystem>
#include <set>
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

// Turns the buffers that start-up marks into slots, and follows the secrets that it reads and the
// randomness that it draws.
class StartUpWatcher : public Driver {
 public:
  StartUpWatcher(const Machine& machine, std::vector<Range> secrets)
      : derivation(machine, std::move(secrets)), machine_(machine) {}

  std::vector<Slot> slots;
  Derivation derivation;
  std::optional<Taint> randomness;  // From the first draw on.
  std::set<std::pair<Address, Address>> targets;

 private:
  void step(const Step& step) override {
    derivation.step(step);
    if (!randomness && !machine_.fills().empty() && machine_.fills().back().is_random) {
      randomness.emplace(machine_).start({.inputs = false, .randomness = true});
    }
    if (randomness) randomness->step(step);
    if (!step.instruction.is_mark()) return;
    const Range range = machine_.marked();
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.address >= range.begin && slot.range().end <= range.end;
    });
    if (step.instruction.effect == Effect::kDeclassify || !range.size()) return;
    const bool secret = step.instruction.effect == Effect::kMarkSecret;
    slots.push_back({range.begin, static_cast<uint32_t>(range.size()),
                     secret ? Secrecy::kSecret : Secrecy::kPublic});
    slots.back().bystander = step.instruction.marks_bystander;
    if (secret && !slots.back().bystander) derivation.add_secret(range);
  }

  void branched(const Instruction& branch, Address target) override {
    if (branch.branch.is_indirect()) targets.emplace(branch.pc(), target);
  }

  const Machine& machine_;
};

std::string text_of(const Bytes& bytes) { return {bytes.begin(), bytes.end()}; }
Bytes bytes_of(const std::string& text) { return {text.begin(), text.end()}; }

// Adds the C library to the process's `runtime_data` as soon as the loader has mapped it.
class StartingKernel : public Linux {
 public:
  StartingKernel(Files files, Program& process) : Linux(std::move(files)), process_(process) {}

  void call(Machine& machine) override {
    const size_t known = load_addresses().size();
    Linux::call(machine);
    if (load_addresses().size() == known) return;
    for (const auto& [path, base] : load_addresses()) {
      if (!std::filesystem::path(path).filename().string().starts_with("libc.so")) continue;
      process_.runtime_data.push_back({base, base + kLibrarySpacing});
      process_.runtime_data = merged(process_.runtime_data);
    }
  }

 private:
  Program& process_;
};

}  // namespace

Started start_up(Boot boot) {
  Host host{text_of(boot.executable)};
  for (const Bytes& path : boot.readable) host.readable.push_back(text_of(path));
  StartingKernel kernel(Files(std::move(host)), boot.process);
  Machine machine(kernel);
  machine.load(boot.process);
  StartUpWatcher watcher(machine, boot.secrets);
  Started started{machine.run({}, watcher).ending};
  for (const auto& [path, base] : kernel.load_addresses())
    started.libraries.push_back({bytes_of(path), base});
  for (const std::string& path : kernel.files().refused())
    started.refused_files.push_back(bytes_of(path));
  started.output = bytes_of(kernel.output());
  if (!started.ending.finished()) return started;

  const Address resume = machine.memory().read_word(machine.read(kRsp), sizeof(Address));
  machine.map({kExitPage, false, true});
  const Address exit = boot.walks_its_stack ? exit_in_call(resume) : kExitPage.begin;
  machine.write(machine.read(kRsp), {reinterpret_cast<const uint8_t*>(&exit), sizeof exit});
  started.program = machine.snapshot();
  started.program.exit = exit;
  started.program.calls.resume = resume;
  if (watcher.randomness) started.random = live_secrets(*watcher.randomness, machine);
  for (const Fill& fill : machine.fills()) {
    if (fill.is_random) started.drawn.push_back(fill.range);
  }
  started.drawn = merged(std::move(started.drawn));
  for (const auto& [pc, target] : watcher.targets) started.targets.push_back({pc, target});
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
