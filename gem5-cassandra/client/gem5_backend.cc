#include "gem5-cassandra/client/gem5_backend.h"

#include <set>

#include "contracts/inputs.h"

namespace seqct {
namespace {

// Wrong paths run code, and read data, beside what the right path uses.
constexpr Address kNeighbourhood = 3 * kLineSize;
// No cache holds more than this many lines.
constexpr size_t kMostLines = 1 << 15;
constexpr size_t kMostDecoded = 1 << 12;
constexpr Address kSmallContents = 8 << 10;
constexpr uint64_t kDetourFactor = 4, kLongestDetour = 200'000;

class UsedLines : public Driver {
 public:
  std::set<Address> code, data, instructions;

  static void add(std::set<Address>& lines, Range range) {
    for (Address line = line_of(range.begin); line < range.end && lines.size() < kMostLines;
         line += kLineSize) {
      lines.insert(line);
    }
  }

 private:
  void step(const Step& step) override {
    const Address line = line_of(step.instruction.pc());
    if (std::exchange(line_, line) != line) add(code, {line, line + kNeighbourhood});
    if (instructions.size() < kMostDecoded) instructions.insert(step.instruction.pc());
    for (const Access& access : step.accesses) add(data, access.range());
  }

  Address line_ = 0;
};

// Runs the input on the model first, for what gem5 cannot work out itself.
class Rehearsal : public Driver {
 public:
  Rehearsal(Machine& machine, const Input& input) : machine_(machine) {
    instructions = machine.run(input, *this).instructions;
  }

  std::vector<Intervention> interventions;
  uint64_t instructions;
  std::optional<Address> rewritten_code;

 private:
  void step(const Step& step) override {
    if (machine_.has_writable_code() && machine_.memory().is_changed(step.instruction.pc())) {
      rewritten_code = step.instruction.pc();
      return machine_.finish(Ending::Kind::kUnsupported);
    }
    if (std::exchange(open_, false)) {
      for (int i = 0; Gpr reg : kIntervened)
        interventions.back().registers[i++] = machine_.read(reg);
      for (Contents& write : interventions.back().writes)
        machine_.memory().read(write.address, write.bytes);
    }
    const Instruction& instruction = step.instruction;
    const Effect effect = instruction.effect;
    path_.extend(instruction.pc());
    open_ = effect == Effect::kSyscall || effect == Effect::kCpuid || instruction.is_mark();
    if (!open_) return;
    interventions.push_back({.pc = instruction.pc(),
                             .next = instruction.next(),
                             .path = path_.hash,
                             .is_mark = instruction.is_mark()});
  }

  void writing(Range range) override {
    interventions.back().writes.push_back({range.begin, Bytes(range.size())});
  }

  Machine& machine_;
  Path path_;
  bool open_ = false;
};

// Only the classes that this counts mean anything: gem5 tells no region and no depth.
void cover(Machine& machine, std::span<const Transient> transients, Coverage& coverage) {
  for (const auto& [pc, address, source] : transients) {
    const Instruction* instruction = machine.instruction_at(pc);
    if (!instruction) continue;
    SmallList<Access, 1> accesses;
    if (address && instruction->memory.size() == 1) {
      const MemoryOperand& operand = instruction->memory[0];
      accesses.push_back({address, operand.size, operand.reads, operand.writes});
    }
    coverage.transient(source, *instruction, false, false, 1, {accesses.begin(), accesses.end()});
  }
}

}  // namespace

Gem5Backend::Gem5Backend(Machine& machine, Command command, Command custom_command)
    : machine_(machine), commands_{std::move(command), std::move(custom_command)} {}

void Gem5Backend::load(const Program& program, const TraceSet& traces) {
  UsedLines used;
  for (const Slot& slot : program.slots) {
    if (!slot.in_register) UsedLines::add(used.data, slot.range());
  }
  Random random(0);
  machine_.run(random_input(program, random), used);
  for (const Contents& contents : program.contents) {
    if (contents.bytes.size() > kSmallContents) continue;
    const bool code = machine_.memory().find(contents.address)->executable;
    UsedLines::add(code ? used.code : used.data,
                   {contents.address, contents.address + contents.bytes.size()});
  }
  load_ = std::make_shared<const Request>(
      Request{.load = LoadRequest{program,
                                  traces,
                                  {used.code.begin(), used.code.end()},
                                  {used.data.begin(), used.data.end()},
                                  {used.instructions.begin(), used.instructions.end()}}});
}

HardwareRun Gem5Backend::run(const Input& input, const Experiment& experiment) {
  Rehearsal rehearsal(machine_, input);
  if (rehearsal.rewritten_code) {
    return {{{Ending::Kind::kUnsupported, *rehearsal.rewritten_code,
              "gem5 does not notice when a program writes code: use the embedded backend"}}};
  }
  // Only the clock can send gem5 down another path, and it would take hours to reach the limit.
  const uint64_t limit = std::min(machine_.program().instruction_limit,
                                  kDetourFactor * rehearsal.instructions + kLongestDetour);
  const bool custom = experiment.design == &Design::custom();
  std::shared_ptr<Gem5Process>& process = processes_[custom];
  if (!process || !process->is_usable()) process = Gem5Process::running(commands_[custom]);
  const Request request{.run = RunRequest{input, std::string(experiment.design->name),
                                          std::string(experiment.observer->name), experiment.start,
                                          experiment.kept, experiment.outputs,
                                          std::move(rehearsal.interventions), limit,
                                          experiment.logged, experiment.coverage != nullptr}};
  HardwareRun run = process->run(load_, request);
  if (run.outcome.ending.kind == Ending::Kind::kCrash)
    run.outcome.ending.pc = machine_.program().registers.pc;
  if (experiment.coverage) cover(machine_, run.transients, *experiment.coverage);
  return run;
}

}  // namespace seqct
