// The calls that test generated programs.
#include "harness/engine/api.h"
#include "harness/relational/campaign_messages.h"
#include "harness/relational/minimize.h"

namespace seqct {

void add_campaign_calls(Api& api) {
  api.add("link_revizor_code", link_revizor_code);
  api.add("test_inputs", test_inputs);
  api.add("minimize", minimize);
  api.add("fuzz", fuzz);
}

}  // namespace seqct
