// gem5's TLBs have no probes. This stands between the CPU and its MMU, and so sees every
// translation: both pages of a split access, and those that fault.
#pragma once

#include "arch/x86/mmu.hh"
#include "gem5-cassandra/plugin/pipeline.h"

namespace seqct {

class WatchedMmu : public gem5::X86ISA::MMU {
 public:
  using Listener = std::function<void(const gem5::Request&, Mode)>;

  // `listener` is called before each translation. The CPU must not outlive this.
  WatchedMmu(Cpu& cpu, Listener listener)
      : MMU(static_cast<const gem5::X86MMUParams&>(cpu.mmu->params())),
        real_(*std::exchange(cpu.mmu, this)),
        listener_(std::move(listener)) {}

  void translateTiming(const gem5::RequestPtr& request, gem5::ThreadContext* thread,
                       Translation* translation, Mode mode) override {
    listener_(*request, mode);
    real_.translateTiming(request, thread, translation, mode);
  }

 private:
  gem5::BaseMMU& real_;
  const Listener listener_;
};

}  // namespace seqct
