// gem5 is C++17, and its header of statistics units is the only one that is not also valid C++20.
// The other headers need just these names from it, so this stands in for it. The build
// includes it before anything else.
#pragma once

#define __BASE_STATS_UNITS_HH__

#include <string>

namespace gem5::statistics::units {

struct Base {
  virtual std::string getUnitString() const = 0;
};

template <bool kIsCount>
struct PluginUnit : Base {
  static PluginUnit* get() {
    static PluginUnit unit;
    return &unit;
  }
  std::string getUnitString() const override { return kIsCount ? "Count" : "Unspecified"; }
};

using Count = PluginUnit<true>;
using Unspecified = PluginUnit<false>;

}  // namespace gem5::statistics::units
