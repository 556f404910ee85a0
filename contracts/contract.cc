#include "contracts/contract.h"

#include <algorithm>

namespace seqct {
namespace {

constexpr ObservationClause kObservations[] = {
    {.name = "ct"},
    {.name = "ct+div", .division_operands = true},
    {.name = "mem", .control_flow = false},
    {.name = "arch", .division_operands = true, .values = true},
    {.name = "line", .granule = kLineSize, .observer = "lines"},
    {.name = "page", .granule = kPageSize, .observer = "pages"},
};

constexpr ExecutionClause kExecutions[] = {
    {.name = "seq"},
    {.name = "cond", .mispredicts = true},
    {.name = "bpas", .bypasses_stores = true},
    {.name = "lvi", .injects = true},
    {.name = "cond+bpas", .mispredicts = true, .bypasses_stores = true},
};

}  // namespace

Contract Contract::named(std::string_view name) {
  const size_t dash = name.find('-');
  if (dash == name.npos) return {find_named(kObservations, name, "contract"), kExecutions[0]};
  std::string_view observation = name.substr(0, dash), execution = name.substr(dash + 1);
  if (std::ranges::count(kExecutions, observation, &ExecutionClause::name)) {
    std::swap(observation, execution);
  }
  return {find_named(kObservations, observation, "contract observation"),
          find_named(kExecutions, execution, "contract execution")};
}

std::string Contract::name() const {
  return std::string(observation.name) + "-" + std::string(execution.name);
}

}  // namespace seqct
