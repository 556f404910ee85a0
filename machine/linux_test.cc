#include <gtest/gtest.h>

#include <sys/syscall.h>

#include <fstream>

#include "machine/testing/sample.h"
#include "machine/validation.h"

namespace seqct {
namespace {

using enum Ending::Kind;

// Runs as start-up does, with one file, `a`, whose name is at `table`.
struct StartUp {
  explicit StartUp(const std::string& text)
      : program(assemble("mov byte ptr [table], 97; " + text)) {
    machine.load(program);
    Sequential driver;
    ending = machine.run(input_of(0), driver).ending;
  }
  int64_t result() const { return machine.read(kRax); }

  Linux kernel{[] {
    Files files;
    files.add("a", {1});
    return files;
  }()};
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

TEST(Linux, RunsAnotherThreadWhileOneWaits) {
  const StartUp run(R"(
    mov r12d, 5; mov eax, 56; mov edi, 0x10f00; mov esi, offset stack - 512; syscall
    mov edi, offset table + 8; mov r10d, 0; test eax, eax; jz child
    mov eax, 202; xor esi, esi; xor edx, edx; syscall
    add eax, [table + 8]; add eax, r12d; jmp exit
    child: mov r12d, 30; mov [table + 8], r12d; mov eax, 202; mov esi, 1; mov edx, 1; syscall
    mov eax, 60; syscall)");
  EXPECT_TRUE(run.ending.finished());
  EXPECT_EQ(run.result(), 35);
}

TEST(Linux, EndsTheRunWhenEveryThreadWaits) {
  EXPECT_EQ(StartUp("mov eax, 202; mov edi, offset table + 8; syscall").ending.detail,
            "waiting for another thread");
}

TEST(Linux, AdvancesTheClockOnlyInASleep) {
  const StartUp run(R"(
    push 7; push 2; mov rdi, rsp; mov eax, 35; syscall
    mov esi, offset table; mov eax, 228; syscall; imul rax, [table], 10; add rax, [table + 8])");
  EXPECT_EQ(run.result(), 27);
}

TEST(Linux, GivesAReservationMemoryForOneRun) {
  Bench bench(R"(
    mov eax, 9; mov rsi, 1 << 36; mov r10d, 0x22; syscall; lea rdi, [rax + 8192]
    cmp byte ptr [known], 0; je 1f; mov esi, 4096;)" +
              kMap + "1: inc byte ptr [rdi]; mov bl, [rdi]");
  for (int known : {1, 0, 1}) {
    EXPECT_EQ(bench.run(input_of(0, known)).ending.kind, known ? kFinished : kFault);
    EXPECT_EQ(bench.machine.read(kRbx), known);
  }
}

int64_t system_call(Bench& bench, int number, std::string arguments, std::string string = "") {
  bench.load(arguments + "; mov eax, " + std::to_string(number) +
             "; syscall; jmp exit; path: .asciz \"" + string + "\"");
  EXPECT_TRUE(bench.run().ending.finished());
  return bench.machine.read(kRax);
}

TEST(Linux, HidesTheFilesOfTheHost) {
  const std::string path = testing::TempDir() + "present";
  ASSERT_TRUE(std::ofstream(path) << "text");
  Bench bench;
  for (int number : {SYS_access, SYS_stat}) {
    EXPECT_EQ(system_call(bench, number, "lea rdi, path", path), -ENOENT);
  }
}

TEST(Linux, LeavesTheDescriptorsOfTheHostAlone) {
  int ends[2];
  ASSERT_EQ(pipe(ends), 0);
  Bench bench;
  const std::string arguments =
      "mov edi, " + std::to_string(ends[1]) + "; lea rsi, path; mov edx, 1";
  EXPECT_EQ(system_call(bench, SYS_write, arguments, "x"), 1);
  EXPECT_EQ(system_call(bench, SYS_close, arguments), 0);
  EXPECT_EQ(close(ends[1]), 0);
  char byte;
  EXPECT_EQ(read(ends[0], &byte, 1), 0);
  close(ends[0]);
}

TEST(Linux, EndsTheRunAtACallThatItDoesNotModel) {
  Bench bench("mov rax, [known]; mov edi, offset table; mov esi, edi; it: syscall");
  for (int number :
       {SYS_open, SYS_openat, SYS_socket, SYS_execve, SYS_unlink, SYS_fork, SYS_clone, 9999}) {
    const Ending ending = bench.run(input_of(0, number)).ending;
    EXPECT_TRUE(ending.kind == kUnsupported && ending.pc == bench.at("it")) << number;
  }
}

TEST(Linux, DoesNotTakeAnEarlyExitForAFinishedRun) {
  Bench bench("mov rax, [known]; syscall");
  for (int number : {SYS_exit, SYS_exit_group, SYS_tgkill}) {
    EXPECT_EQ(bench.run(input_of(0, number)).ending.kind, kFault) << number;
  }
}

TEST(Linux, RefusesBuffersThatAreNotWritable) {
  Bench bench;
  for (const char* arguments :
       {"lea rdi, path; mov esi, 1", "mov edi, 8; mov esi, 1", "mov edi, table; mov rsi, -1"}) {
    EXPECT_EQ(system_call(bench, SYS_getrandom, arguments), -EFAULT) << arguments;
  }
}

TEST(Linux, HandsOutTheSameZeroedMemoryInEveryRun) {
  Bench bench(
      "mov eax, 9; mov esi, 1; mov r10d, 0x22; syscall; inc qword ptr [rax]; mov rbx, [rax]");
  bench.program.heap.mappings = {kTable, kTable + kPageSize};
  for (int run = 0; run < 2; ++run) {
    ASSERT_TRUE(bench.run().ending.finished());
    EXPECT_EQ(bench.machine.read(kRax), kTable);
    EXPECT_EQ(bench.machine.read(kRbx), 1);
  }
}

}  // namespace
}  // namespace seqct
