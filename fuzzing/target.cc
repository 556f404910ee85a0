// What afl-fuzz runs, in persistent mode: `target PARSER` feeds it standard input. `target PARSER
// seed` prints a valid input, and `target` alone prints the parsers' names.
#include <unistd.h>

#include <iostream>

#include "fuzzing/parser.h"
#include "harness/afl/runtime.h"

// gcc calls this in each basic block. AFL++'s own compilers need a clang that builds C++20 ranges.
extern "C" [[gnu::no_sanitize_coverage, gnu::no_sanitize("address", "undefined")]] void
__sanitizer_cov_trace_pc() {
  static uint16_t previous;
  const uint16_t block = reinterpret_cast<uint64_t>(__builtin_return_address(0)) * 0x9e3779b1 >> 16;
  ++__afl_area_ptr[block ^ previous];
  previous = block >> 1;
}

int main(int count, char** arguments) {
  using seqct::fuzzing::Parser;
  constexpr unsigned kRunsPerProcess = 10'000;
  if (count == 1) {
    for (const Parser& parser : Parser::all()) std::cout << parser.name << '\n';
    return 0;
  }
  const Parser parser = seqct::find_named(Parser::all(), arguments[1], "parser");
  const seqct::Bytes seed = parser.seed();
  if (count > 2) return write(STDOUT_FILENO, seed.data(), seed.size()) != std::ssize(seed);
  parser.feed(seed);  // Sets up what the runs share.
  __afl_manual_init();
  for (seqct::Bytes buffer(1 << 20); __afl_persistent_loop(kRunsPerProcess);) {
    const ssize_t size = std::max<ssize_t>(read(STDIN_FILENO, buffer.data(), buffer.size()), 0);
    // A copy of the exact size lets the sanitizer see a read past its end.
    parser.accepts(seqct::Bytes(buffer.begin(), buffer.begin() + size));
  }
}
