// The client requests with which a program tells Valgrind's Memcheck what is secret. The numbers
// are those of valgrind.h and memcheck.h.
#pragma once

#include <optional>

#include "machine/instruction.h"
#include "machine/memory.h"

namespace seqct {

// Whether the instruction at `pc` is the last of the five that make a request.
bool is_request(const Memory& memory, Address pc);
// That instruction, as one that declassifies. What it really does depends on its arguments.
Instruction request_at(Address pc, bool marks_secret = false);

struct ClientRequest {
  bool marks_secret = false;
  Range range;                     // Empty unless it marks or declassifies.
  std::optional<uint64_t> answer;  // For rdx.
  Range asserted;                  // To hold no secret.
};

// `arguments` is the value of rax.
ClientRequest read_request(const Memory& memory, Address arguments);

}  // namespace seqct
