// A generated program as a list of encoded instructions and labels, and the sandbox it runs in.
#pragma once

#include <Zydis/Zydis.h>

#include <initializer_list>
#include <optional>

#include "machine/instruction.h"
#include "machine/program.h"

namespace seqct {

// Every address in a generated program is absolute, so what an instruction can reach shows in its
// encoding. Only crypto code names kSecrets, on any path.
namespace sandbox {
inline constexpr Range kCode{0x10'0000, 0x10'8000};
inline constexpr Range kConstants{0x11'0000, 0x11'0200};
// The last constants are no random bytes: a mask that makes floating-point numbers finite, and 0.
inline constexpr Address kFiniteMask = kConstants.end - 32, kZeroWord = kConstants.end - 4;
inline constexpr Range kPublic{0x20'0000, 0x20'0400};
inline constexpr Range kSecrets{0x30'0000, 0x30'2000};
// Unicorn's TLB is direct-mapped, and this keeps the stack clear of the secrets' entries.
inline constexpr Range kStack{0x40'2000, 0x40'4000};
// Read-only zeros, enough to put more lines into one cache set than it has ways.
inline constexpr Range kWays{0x52'0000, 0x53'0000};
inline constexpr uint8_t kPadding = 0xcc;  // Fills the gaps in the code, and traps.
inline constexpr Gpr kDataRegisters[] = {kRax, kRcx, kRdx, kRbx, kRsi};
}  // namespace sandbox

using Label = int;
inline constexpr Label kNoLabel = -1;

struct Line {
  std::array<uint8_t, kLongestInstruction> bytes;
  uint8_t size = 0;
  bool crypto = false;
  Label defines = kNoLabel;
  Label refers_to = kNoLabel;  // Through its last bytes, relative to the next instruction.
  uint8_t reference_size = 4;
  uint16_t gap = 0;  // Unused bytes before the line.
};

struct Listing {
  std::vector<Line> lines;
  Label entry = 0;
  Bytes constants;
  // As in Revizor's test cases, every register that it may read is a free input.
  bool revizor_inputs = false;
  bool beyond_sse2 = false;  // If not, `link` need not look for newer instructions.
};

using Operand = ZydisEncoderOperand;

Operand reg(Gpr reg, int bytes = 8);
Operand vector(int number, int bytes);
Operand mask(int number);
Operand imm(int64_t value);
Operand mem(int bytes, int64_t displacement, std::optional<Gpr> base = {},
            std::optional<Gpr> index = {}, int scale = 1);

Line encode(ZydisMnemonic mnemonic, std::span<const Operand> operands,
            ZydisInstructionAttributes prefixes);
Line encode(ZydisMnemonic mnemonic, std::initializer_list<Operand> operands,
            ZydisInstructionAttributes prefixes = 0);
Line encode_branch(ZydisMnemonic mnemonic, Label target);
Line encode_address_of(Gpr destination, Label target);

// Lays `listing` out in the sandbox, as a function that returns to the program's exit. The program
// names a processor only if it has instructions that gem5 lacks.
Program link(const Listing& listing);

bool is_in_sandbox(const Program& program);
// The inverse of `link`.
Listing listing_of(const Program& program);
// A Revizor test case, all of it crypto code, which reaches its sandbox through r14. It may leave
// rsp anywhere.
Program link_revizor_code(Bytes code);

}  // namespace seqct
