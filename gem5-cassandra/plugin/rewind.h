// Takes this process's memory back to an earlier moment. A fork for each case would do the same,
// but copying and freeing gem5's page tables takes several times as long as simulating the case.
// Here a page is saved when it is first written, and since every case writes much the same pages,
// rewinding is one copy of each. The stack is left alone. The process must have one thread.
#pragma once

namespace seqct {

// It relies on how glibc's allocator and its thread control block behave, up to release 2.40.
bool can_rewind();
// Call once.
void remember_memory();
// Everything allocated since then is gone, and no destructor runs.
void rewind_memory();

}  // namespace seqct
