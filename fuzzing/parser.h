// The C++ code that decodes bytes from outside, in the form in which a fuzzer drives it.
#pragma once

#include <span>

#include "machine/types.h"

namespace seqct::fuzzing {

using Data = std::span<const uint8_t>;

struct Parser {
  std::string_view name;
  // May refuse `data` with std::invalid_argument. Any other exception is a bug.
  void (*feed)(Data data);
  Bytes (*seed)();

  static std::span<const Parser> all();

  bool accepts(Data data) const {
    try {
      feed(data);
      return true;
    } catch (const std::invalid_argument&) {
      return false;
    }
  }
};

inline void expect(bool holds, const std::string& otherwise) {
  if (!holds) throw std::logic_error(otherwise);
}

// A short program with most kinds of branch and access, in Intel syntax.
inline const std::string kAssembly = R"(
  mov rbx, [known]; mov ecx, 3
  1: call 2f; dec ecx; jnz 1b
  lea rax, [rip + 3f]; test bl, 1; jz 3f; jmp rax
  2: mov rdx, [secret]; movq xmm1, rdx; mov [table + rcx * 8], rdx; ret
  3: mov esi, offset table; lea edi, [rsi + 64]; mov cl, 2; rep movsb; lfence)";

extern const Parser kCase, kTraces, kProtocol;
extern const Parser kGenome, kMachineCode, kWrongPath, kSystemCalls;
extern const Parser kCompression, kFence;

inline std::span<const Parser> Parser::all() {
  static const Parser parsers[] = {kCase,      kTraces,      kProtocol,    kGenome, kMachineCode,
                                   kWrongPath, kSystemCalls, kCompression, kFence};
  return parsers;
}

}  // namespace seqct::fuzzing
