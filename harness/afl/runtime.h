// AFL++'s run-time library, for a target that its compilers did not build. Include it once.
#pragma once

#include <cstdint>

extern "C" {
extern uint8_t* __afl_area_ptr;
int __afl_persistent_loop(unsigned runs);
void __afl_manual_init();
}
// afl-fuzz looks for the two strings in the binary.
[[gnu::used, gnu::retain]] static const char kSignatures[] =
    "##SIG_AFL_PERSISTENT##\0##SIG_AFL_DEFER_FORKSRV##";
