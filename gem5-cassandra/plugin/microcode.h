// gem5's x86 microcode waits for values that it does not use, and fences each locked instruction.
// Both keep wrong paths from getting as far as they do on real cores, and so hide leaks. This takes
// those waits out of each instruction as it is fetched. It also mends one wrong result.
#pragma once

#include "gem5-cassandra/plugin/pipeline.h"

namespace seqct {

class Microcode {
 public:
  // A design of the user's own may count on the fences, so it keeps them.
  Microcode(Cpu& cpu, bool keeps_fences);

 private:
  Probes probes_;
  DynInstPtr renamed_;  // The latest.
};

}  // namespace seqct
