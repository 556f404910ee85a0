#include "hardware/defence/design.h"
#include "hardware/designs/delay_on_miss.h"

namespace seqct {

extern const Design kExample[] = {
    {.name = "delay-on-miss", .issue_rules = make_rules<DelayOnMiss>},
};

}  // namespace seqct
