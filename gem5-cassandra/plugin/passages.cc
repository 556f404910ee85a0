#include "gem5-cassandra/plugin/passages.h"

namespace seqct {

Passages::Passages(Cpu& cpu, gem5::BaseCache& l1d, Range logged) : cpu_(cpu), logged_(logged) {
  if (!logged.size()) return;
  probes_.listen(cpu, "Fetch", [this](const DynInstPtr& inst) { fetched(inst); });
  listen("Dispatch", [this](const DynInstPtr&, Passage& passage) {
    passage.dispatched = std::min<Cycle>(passage.dispatched, cpu_.curCycle());
    if (rob_is_full(cpu_)) passage.held_at_dispatch = Resource::kRob;
  });
  listen("Execute", [this, &l1d](const DynInstPtr& inst, Passage& passage) {
    if (inst->isSquashed()) return;
    passage.issued = std::min<Cycle>(passage.issued, cpu_.curCycle());
    if (inst->isLoad() && lacks_mshr(l1d)) passage.held_at_issue = Resource::kMshr;
  });
  listen("ToCommit", [this](const DynInstPtr& inst, Passage& passage) {
    if (!inst->isSquashed()) passage.completed = cpu_.curCycle();
  });
  listen("Commit", [this](const DynInstPtr&, Passage& passage) {
    passage.left = cpu_.curCycle();
    passage.committed = true;
  });
  listen("Squash", [this](const DynInstPtr&, Passage& passage) {
    if (!passage.committed) passage.left = std::min<Cycle>(passage.left, cpu_.curCycle());
  });
}

void Passages::listen(const char* point, std::function<void(const DynInstPtr&, Passage&)> handler) {
  probes_.listen(cpu_, point, [this, handler](const DynInstPtr& inst) {
    const auto after = passages_.upper_bound(inst->seqNum);
    if (after != passages_.begin() && inst->seqNum <= last_)
      handler(inst, std::prev(after)->second);
  });
}

void Passages::fetched(const DynInstPtr& inst) {
  if (!logged_.contains(cpu_.curCycle())) return;
  last_ = inst->seqNum;
  if (starts_instruction(inst) || passages_.empty() ||
      passages_.rbegin()->second.pc != pc_of(inst)) {
    passages_[last_] = {pc_of(inst), cpu_.curCycle()};
  }
}

std::vector<Passage> Passages::finish(const std::function<Speculation(Sequence)>& speculation_at) {
  std::vector<Passage> result;
  // No probe tells of a squash before the ROB. It is over when fetch starts again.
  Cycle restarted = cpu_.curCycle();
  for (auto each = passages_.rbegin(); each != passages_.rend(); ++each) {
    Passage& passage = each->second;
    if (passage.committed) {
      restarted = passage.fetched;
    } else {
      passage.left = std::min(passage.left, restarted);
      passage.speculation = speculation_at(each->first);
    }
    result.push_back(passage);
  }
  std::ranges::reverse(result);
  std::ranges::stable_sort(result, {}, &Passage::left);
  return result;
}

}  // namespace seqct
