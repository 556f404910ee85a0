// Reads back all the code that has been written for the host to run.
#pragma once

#include <string>

namespace seqct {

// Empty if each stub made since the last call is straight-line code of our own, which holds at
// most one byte that a victim chose and touches only its Frame. Otherwise what is wrong.
std::string audit_new_stubs();

}  // namespace seqct
