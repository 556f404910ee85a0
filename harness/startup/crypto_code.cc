#include "harness/startup/crypto_code.h"

#include <set>

#include "harness/startup/explorer.h"

namespace seqct {
namespace {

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

std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed) {
  Explorer explorer(program);
  CryptoFinder finder(explorer.machine(), std::move(functions));
  for (Range function : chosen) finder.add(function);
  const std::vector<Range> roots = merged(chosen);
  explorer.explore(seed,
                   [&](const Input& input) { return finder.run(input, roots).ending.finished(); });
  return finder.found();
}

}  // namespace seqct
