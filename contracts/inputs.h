// Makes inputs, and boosts one into another that the contract should not tell apart from it.
#pragma once

#include "contracts/taint.h"
#include "machine/program.h"
#include "machine/random.h"

namespace seqct {

Input random_input(const Program& program, Random& random);

// What the slots hold in a machine that has just loaded its program.
Input input_in_memory(const Machine& machine);

// Sets every secret byte, for the corner cases that random keys never reach.
void fill_secrets(const Program& program, uint8_t byte, Input& input);

// Where in an input's bytes the free words lie whose label is `exposed`.
std::vector<Range> exposed_bytes(const Program& program, std::span<const Taint::Word> free_words,
                                 Labels exposed);

// Gives fresh values to all of `input` but its public slots and the `kept` parts of its bytes.
Input boost(const Program& program, const Input& input, std::span<const Range> kept,
            Random& random);

// Keeps the exposed bytes. Taint can err, so the pair still has to be verified on the model.
Input boost(const Program& program, const Input& input, std::span<const Taint::Word> free_words,
            Labels exposed, Random& random);

}  // namespace seqct
