// An instruction's way through the pipeline. No observer sees these: they explain a difference in
// timing once it has been seen, and they make Konata's logs.
#pragma once

#include "hardware/backend/event.h"

namespace seqct {

// What an instruction can wait for, apart from its operands.
enum class Resource : uint8_t {
  kNone,
  kMshr,
  kDivider,
  kPort,
  kRob,
  kIssueQueue,
  kLoadQueue,
  kStoreQueue,
  kRegisters,
  kDataCache,
  kInstructionCache,
  kSquash,
};

constexpr std::string_view name_of(Resource resource) {
  constexpr std::string_view names[] = {
      "",          "mshr",        "divider",           "port",
      "rob",       "issue-queue", "load-queue",        "store-queue",
      "registers", "data-cache",  "instruction-cache", "squash"};
  return names[static_cast<int>(resource)];
}

struct Passage {
  Address pc = 0;
  // kNever for a stage that it did not reach.
  Cycle fetched = kNever, dispatched = kNever, issued = kNever, completed = kNever;
  Cycle left = kNever;
  bool committed = false;  // Or else it was squashed.
  Speculation speculation;
  Resource held_at_dispatch = Resource::kNone;
  Resource held_at_issue = Resource::kNone;
};

}  // namespace seqct
