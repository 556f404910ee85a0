// Runs each pair on the core that its start state asks for. The small one is made on first use.
#pragma once

#include <functional>

#include "hardware/backend/backend.h"

namespace seqct {

class TwoCores : public Backend {
 public:
  using Make = std::function<std::unique_ptr<Backend>(bool small)>;

  explicit TwoCores(Make make) : make_(std::move(make)) {}

  void load(const Program& program, const TraceSet& traces) override {
    program_ = &program, traces_ = &traces;
    loaded_ = {};
  }
  HardwareRun run(const Input& input, const Experiment& experiment) override {
    const bool small = experiment.start.small_core;
    if (!cores_[small]) cores_[small] = make_(small);
    if (!std::exchange(loaded_[small], true)) cores_[small]->load(*program_, *traces_);
    return cores_[small]->run(input, experiment);
  }

 private:
  const Make make_;
  std::array<std::unique_ptr<Backend>, 2> cores_;
  std::array<bool, 2> loaded_{};
  const Program* program_ = nullptr;
  const TraceSet* traces_ = nullptr;
};

}  // namespace seqct
