#include "gem5-cassandra/client/gem5_backend.h"

#include <set>

#include "contracts/inputs.h"

namespace seqct {
namespace {

// Wrong paths run code, and read data, beside what the right path uses.
constexpr Address kNeighbourhood = 3 * kLineSize;
// No cache holds more than this many lines.
constexpr size_t kMostLines = 1 << 15;
constexpr Address kSmallContents = 8 << 10;

class UsedLines : public Driver {
 public:
  std::set<Address> code, data;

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
    for (const Access& access : step.accesses) add(data, access.range());
  }

  Address line_ = 0;
};

class Interventions : public Driver {
 public:
  explicit Interventions(Machine& machine) : machine_(machine) {}

  std::vector<Intervention> record(const Input& input) {
    machine_.run(input, *this);
    return std::move(list_);
  }

 private:
  void step(const Step& step) override {
    if (std::exchange(open_, false)) {
      for (int i = 0; Gpr reg : kIntervened) list_.back().registers[i++] = machine_.read(reg);
      for (Contents& write : list_.back().writes)
        machine_.memory().read(write.address, write.bytes);
    }
    const Instruction& instruction = step.instruction;
    const Effect effect = instruction.effect;
    path_.extend(instruction.pc());
    open_ = effect == Effect::kSyscall || effect == Effect::kCpuid || instruction.is_mark();
    if (!open_) return;
    list_.push_back({.pc = instruction.pc(),
                     .next = instruction.next(),
                     .path = path_.hash,
                     .is_mark = instruction.is_mark()});
  }

  void writing(Range range) override {
    list_.back().writes.push_back({range.begin, Bytes(range.size())});
  }

  Machine& machine_;
  std::vector<Intervention> list_;
  Path path_;
  bool open_ = false;
};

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
                                  {used.data.begin(), used.data.end()}}});
}

HardwareRun Gem5Backend::run(const Input& input, const Experiment& experiment) {
  const bool custom = experiment.design == &Design::custom();
  std::shared_ptr<Gem5Process>& process = processes_[custom];
  if (!process || !process->is_usable()) process = Gem5Process::running(commands_[custom]);
  const Request request{.run = RunRequest{input, std::string(experiment.design->name),
                                          std::string(experiment.observer->name), experiment.start,
                                          experiment.kept, experiment.outputs,
                                          Interventions(machine_).record(input)}};
  HardwareRun run = process->run(load_, request);
  if (run.outcome.ending.kind == Ending::Kind::kCrash)
    run.outcome.ending.pc = machine_.program().registers.pc;
  return run;
}

}  // namespace seqct
