// Compresses a vanilla trace into a k-mers trace and its pattern set (§4.2.1, §5.2).
#pragma once

#include <optional>

#include "hardware/traces/format.h"
#include "hardware/traces/outcomes.h"

namespace seqct {

// Empty when the outcomes do not fit the format's fields. Nothing is ever truncated.
std::optional<EncodedTrace> compress(Address pc, const Outcomes& outcomes);

}  // namespace seqct
