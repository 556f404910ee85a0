#include "harness/relational/startup.h"

#include <set>
#include <utility>

#include "contracts/inputs.h"

namespace seqct {
namespace {

// The entry function returns here instead of to its caller, so that no path, right or wrong, runs
// on into code that is not under test.
constexpr Range kExitPage{0x7000'0000'0000, 0x7000'0000'1000};

constexpr int kRunsWithPublicInput = 16;

class Idle : public Driver {
  void step(const Step&) override {}
};

// Buffers that are marked during start-up become slots.
class MarkCollector : public Driver {
 public:
  explicit MarkCollector(const Machine& machine) : machine_(machine) {}

  std::vector<Slot> slots;

 private:
  void step(const Step& step) override {
    if (!step.instruction.is_mark()) return;
    const Range range = machine_.marked();
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.address >= range.begin && slot.range().end <= range.end;
    });
    if (step.instruction.effect == Effect::kDeclassify || !range.size()) return;
    const bool secret = step.instruction.effect == Effect::kMarkSecret;
    slots.push_back({range.begin, static_cast<uint32_t>(range.size()),
                     secret ? Secrecy::kSecret : Secrecy::kPublic});
  }

  const Machine& machine_;
};

class CryptoFinder : public Driver {
 public:
  CryptoFinder(Machine& machine, std::vector<Range> functions)
      : machine_(machine), functions_(std::move(functions)) {
    std::ranges::sort(functions_, {}, &Range::begin);
  }

  // Adds `function` and whatever it reaches through direct branches.
  void add(Range function) {
    for (std::vector<Range> pending{function}; !pending.empty();) {
      const Range range = pending.back();
      pending.pop_back();
      if (!found_.emplace(range.begin, range.end).second) continue;
      for (Address pc = range.begin; pc < range.end;) {
        const Instruction* instruction = machine_.instruction_at(pc);
        if (!instruction) break;
        if (const Range* callee = function_at(instruction->branch.encoded_target)) {
          pending.push_back(*callee);
        }
        pc = instruction->next();
      }
    }
  }

  Outcome run(const Input& input, std::span<const Range> chosen) {
    chosen_ = chosen;
    frame_ = 0;
    return machine_.run(input, *this);
  }

  std::vector<Range> found() const {
    std::vector<Range> ranges;
    for (const auto& [begin, end] : found_) ranges.push_back({begin, end});
    return merged(std::move(ranges));
  }

 private:
  const Range* function_at(Address pc) const {
    const auto after = std::ranges::upper_bound(functions_, pc, {}, &Range::begin);
    return after != functions_.begin() && after[-1].contains(pc) ? &after[-1] : nullptr;
  }

  // Everything counts from entering a chosen function until its frame is popped.
  void step(const Step& step) override {
    const Instruction& instruction = step.instruction;
    if (!frame_ && covers(chosen_, instruction.pc())) frame_ = machine_.read(kRsp);
    if (!frame_ || current_.contains(instruction.pc())) return;
    const Range* function = function_at(instruction.pc());
    add(current_ = function ? *function : Range{instruction.pc(), instruction.next()});
  }

  void branched(const Instruction& branch, Address) override {
    if (branch.branch.kind == BranchKind::kReturn && machine_.read(kRsp) > frame_) frame_ = 0;
  }

  Machine& machine_;
  std::vector<Range> functions_;
  std::span<const Range> chosen_;
  std::set<std::pair<Address, Address>> found_;
  Range current_;
  Address frame_ = 0;
};

}  // namespace

Started start_up(const Boot& boot) {
  Linux kernel(boot.files);
  Machine machine(kernel);
  machine.load(boot.process);
  MarkCollector marks(machine);
  Started started{machine.run({}, marks).ending};
  started.load_addresses = kernel.load_addresses();
  if (!started.ending.finished()) return started;

  machine.map({kExitPage, false, true});
  machine.write(machine.read(kRsp), {reinterpret_cast<const uint8_t*>(&kExitPage.begin), 8});
  started.program = machine.snapshot();
  started.program.exit = kExitPage.begin;
  started.program.slots = marks.slots;
  return started;
}

uint64_t length_of(const Program& program) {
  Linux kernel;
  Machine machine(kernel);
  machine.load(program);
  Idle idle;
  return machine.run(input_in_memory(machine), idle).instructions;
}

Program advance(Program program, uint64_t instructions) {
  Linux kernel;
  Machine machine(kernel);
  const uint64_t stop_after = std::exchange(program.stop_after, instructions);
  machine.load(program);
  Idle idle;
  machine.run(input_in_memory(machine), idle);
  program.stop_after = stop_after;
  // The inputs have been used, so they must not be filled again.
  program.slots.clear();
  return machine.snapshot();
}

std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed) {
  Linux kernel;
  Machine machine(kernel);
  machine.load(program);
  CryptoFinder finder(machine, std::move(functions));
  for (Range function : chosen) finder.add(function);
  const std::vector<Range> roots = merged(chosen);
  Random random(seed);
  const bool varies = std::ranges::count(program.slots, Secrecy::kPublic, &Slot::secrecy);
  for (int run = 0; run < (varies ? kRunsWithPublicInput : 1); ++run) {
    if (!finder.run(random_input(program, random), roots).ending.finished()) break;
  }
  return finder.found();
}

}  // namespace seqct
