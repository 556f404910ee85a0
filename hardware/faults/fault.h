// Mistakes that a builder of the defence could make. Planting each one and fuzzing for it measures
// what a pass is worth. They override the real logic, which knows nothing of them.
#pragma once

#include <memory>

#include "hardware/defence/frontend.h"

namespace seqct {

struct Fault {
  // What has to happen during a run for the fault to matter.
  enum class Trigger { kNone, kInterrupts, kContextSwitches };

  std::string_view name;
  std::string_view description;
  // What exposes it.
  std::string_view design = "cassandra+stl";
  std::string_view contract = "ct-seq";
  std::string_view observer = "full";
  std::string_view cpu = "x86-64";  // The oldest processor with the instructions that it takes.
  Trigger trigger = Trigger::kNone;
  // Where it is planted. The rest is left as it should be.
  std::string_view procedure = "taint";
  std::unique_ptr<Frontend> (*frontend)(const BtuConfig&, BtuPort&) = nullptr;
  MakeDefence defence = nullptr;
  void (*alter)(Hint&) = nullptr;

  static std::span<const Fault> all();
  static const Fault& named(std::string_view name);
};

}  // namespace seqct
