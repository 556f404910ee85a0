// Faults in the other published designs. Those with a label such as UV1 are bugs that AMuLeT (Fu et
// al., ASPLOS 2025) reports in the authors' simulators.
#pragma once

#include <set>

#include "hardware/designs/cleanupspec.h"
#include "hardware/designs/ghostminion.h"
#include "hardware/designs/invisispec.h"
#include "hardware/designs/speclfb.h"
#include "hardware/designs/stt.h"

namespace seqct {

// UV1.
struct EvictsOnMiss : InvisiSpec {
  Answer access(const MemoryRequest& request) override {
    const Answer answer = InvisiSpec::access(request);
    if (!request.speculative || !request.reads_data() || !answer.done() ||
        memory().holds(request)) {
      return answer;
    }
    memory().install(request, answer.cycle);
    for (CacheFill fill : memory().fills()) {
      if (fill.level == Level::kL1d) fill.victim.reset();
      memory().undo(fill, request.now);
    }
    return answer;
  }
};

// UV3.
struct LeavesStores : CleanupSpec {
  bool is_recorded(const MemoryRequest& request) const override { return request.reads_data(); }
};

// UV4.
struct LeavesSecondLines : CleanupSpec {
  bool is_recorded(const MemoryRequest& request) const override { return !request.second_line; }
};

// UV5.
struct CleansTooMuch : CleanupSpec {
  void keep(const MemoryRequest&) override {}
};

// KV3.
struct TranslatesTaintedStores : Stt {
  Sequence track(const Step& step, Sequence self) override {
    const Sequence guard = Stt::track(step, self);
    const Instruction& instruction = step.instruction;
    return instruction.stores && !instruction.loads && !instruction.is_branch() ? 0 : guard;
  }
};

// UV6.
struct TrustsFirstLoad : SpecLfb {
  Answer access(const MemoryRequest& request) override {
    if (request.kind != MemoryRequest::Kind::kLoad) return SpecLfb::access(request);
    if (!request.speculative) return loads.erase(request.sequence), SpecLfb::access(request);
    const bool is_first = *loads.insert(request.sequence).first == *loads.begin();
    return is_first ? memory().access(request) : SpecLfb::access(request);
  }
  void become_safe(const MemoryRequest& request) override {
    loads.erase(request.sequence);
    SpecLfb::become_safe(request);
  }
  void squash(Sequence first) override {
    loads.erase(loads.lower_bound(first), loads.end());
    SpecLfb::squash(first);
  }
  std::set<Sequence> loads;  // The speculative ones that have issued.
};

struct KeepsMshrs : GhostMinion {
  Answer miss(const MemoryRequest& request) override { return memory().peek(request); }
};

struct SharesUnits : GhostMinion {
  Sequence guard(const Fetched&) override { return 0; }
};

}  // namespace seqct
