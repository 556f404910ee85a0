#include <gtest/gtest.h>

#include "machine/testing/sample.h"
#include "machine/validation.h"

namespace seqct {
namespace {

// Runs as start-up does, with one file, `a`, whose name is at `table`.
struct StartUp {
  explicit StartUp(const std::string& text)
      : program(assemble("mov byte ptr [table], 97; " + text)) {
    machine.load(program);
    Sequential driver;
    ending = machine.run(input_of(0), driver).ending;
  }
  int64_t result() const { return machine.read(kRax); }

  Linux kernel{{{"a", {1}}}};
  Machine machine{kernel};
  Sample program;
  Ending ending;
};

// Anonymous, and fixed at rdi.
const std::string kMap = "mov eax, 9; mov edx, 3; mov r10d, 0x32; syscall; ";

TEST(Linux, RefusesMoreBuffersThanLinuxDoes) {
  const std::string write = "mov eax, 20; mov edi, 1; mov esi, offset table; ";
  EXPECT_EQ(StartUp(write + "mov edx, 2; syscall").result(), 0);
  EXPECT_EQ(StartUp(write + "mov edx, 1025; syscall").result(), -EINVAL);
}

TEST(Linux, RunsOutOfDescriptors) {
  const std::string open = "1: mov eax, 2; mov edi, offset table; syscall; test eax, eax; jns 1b";
  EXPECT_EQ(StartUp(open).result(), -EMFILE);
}

TEST(Linux, MapsNothingBeyondUserSpace) {
  EXPECT_EQ(StartUp("mov rdi, -4096; mov esi, 8192; " + kMap).result(), -ENOMEM);
}

TEST(Linux, EndlessMappingsEndTheRunWithAValidProgram) {
  for (const std::string size : {"4096", "1 << 30"}) {
    const StartUp run("mov esi, " + size + "; mov edi, 1 << 30; 1: lea rdi, [rdi + 2 * rsi]; " +
                      kMap + "jmp 1b");
    EXPECT_EQ(run.ending.detail, "the program ran out of simulated memory");
    EXPECT_NO_THROW(validate(run.machine.snapshot()));
  }
}

}  // namespace
}  // namespace seqct
