// The host CPU time of this process.
#pragma once

#include <ctime>
#include <utility>

namespace seqct {

class CpuTimer {
 public:
  // Seconds since the last call, or since construction.
  double lap() {
    const std::clock_t now = std::clock();
    return static_cast<double>(now - std::exchange(start_, now)) / CLOCKS_PER_SEC;
  }

 private:
  std::clock_t start_ = std::clock();
};

}  // namespace seqct
