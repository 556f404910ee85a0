// What one instruction does with a value that an attacker injected into a load.
//
// machine/instruction.h describes only what the simulators run. Users' assembly may hold any
// extension, so this decodes for itself, and errs towards a value surviving and being sent.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

namespace seqct::fence {

// One bit each for the 16 general registers, in encoding order, then for the other state.
using Registers = uint64_t;
inline constexpr Registers kEverything = ~Registers{0};

enum class Kind : uint8_t {
  kPlain,
  kFence,
  kConditional,
  kJump,
  kCall,
  kRegisterJump,
  kRegisterCall,
  kStop,  // Traps, so nothing follows it.
  // These branch on what they load, which leaves no room for a fence.
  kReturn,
  kMemoryJump,
  kMemoryCall,
  kRepeatedCompare,
  kFar,
  kInvalid,
};

struct Transfer {
  uint64_t address = 0;
  uint8_t size = 1;
  Kind kind = Kind::kInvalid;
  bool loads = false;
  bool landing_pad = false;        // `endbr64`, which must stay first.
  bool writes_stack_top = false;   // Replaces what a `ret` would pop.
  bool touches_stack_top = false;  // Reads and writes it back, as a guarded return does.
  std::optional<uint64_t> target;
  Registers reads = 0;
  Registers writes = 0;
  Registers kills = 0;  // Written whole and for certain.
  Registers sends = 0;  // Decide an address, a branch or the time of a division.

  uint64_t next() const { return address + size; }
  bool branches_on_its_load() const { return kind >= Kind::kReturn; }
  bool is_call() const {
    return kind == Kind::kCall || kind == Kind::kRegisterCall || kind == Kind::kMemoryCall;
  }
  // Whether the next instruction can run straight after this one.
  bool falls_through() const {
    return kind <= Kind::kConditional || kind == Kind::kRepeatedCompare;
  }
  // The registers that depend on an injected value afterwards, leaving aside this one's own load.
  Registers carry(Registers injected) const {
    return kind == Kind::kFence ? 0 : (injected & ~kills) | (injected & reads ? writes : 0);
  }
  // The reverse: the registers from which an injected value would come to be in one of `later`.
  Registers origins(Registers later) const {
    return kind == Kind::kFence ? 0 : (later & ~kills) | (later & writes ? reads : 0);
  }
};

Transfer decode(std::span<const uint8_t> bytes, uint64_t address);

// Intel syntax.
std::string disassemble(std::span<const uint8_t> bytes, uint64_t address);

}  // namespace seqct::fence
