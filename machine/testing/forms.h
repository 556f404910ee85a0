// Every form of every instruction that the machine claims to support, found by sweeping the opcode
// maps, so that a property which holds for these holds for the whole list.
#pragma once

#include "machine/random.h"
#include "machine/testing/sample.h"

namespace seqct {

// One instruction in a frame that loads its operands, and afterwards writes all that it may have
// changed to kResults and shows each word there as the address of a prefetch.
struct Form {
  // In words: rax to rbx, xmm0 to xmm3, the flags, memory, x87 or MMX, and the pointers. A wide
  // form has 64 more: four vectors, its memory and the masks.
  static constexpr Address kResults = kSecret + 0x800;

  std::string mnemonic, text;
  Program program;
  Address pc;
  bool floating;  // It takes its operands for floating-point numbers.
  Address results_end;
  bool defined_result;  // As opposed to one that x86 leaves to the implementation.
};

// Leaves out branches, and the instructions that the machine carries out itself.
const std::vector<Form>& supported_forms();

// Several of those forms in a row, in a frame that has every kind of register and also shows MXCSR,
// the x87's status and all flags.
Form random_sequence(Random& random);

// Operands with many corner cases, of which a few bits are secret.
Input random_operands(const Form& form, Random& random);
void change_secret_operands(Input& input, Random& random);

}  // namespace seqct
