#include "machine/machine.h"

#include <gtest/gtest.h>

#include <utility>

#include "machine/injector.h"
#include "machine/testing/forms.h"
#include "machine/testing/native.h"

namespace seqct {
namespace {

using enum Ending::Kind;

// Before each instruction of `range`, runs `length` instructions ahead and takes them back.
Outcome run_with_detours(Machine& machine, const Input& input, Range range, int length) {
  Script script;
  int left = 0;
  bool returned = false;
  script.on_dead_end = [&](Address) { machine.rollback(), returned = true; };
  script.on_step = [&](const Step& step) {
    if (machine.depth()) {
      if (--left == 0) script.on_dead_end(0);
    } else if (!std::exchange(returned, false) && range.contains(step.instruction.pc())) {
      machine.checkpoint();
      left = length;
    }
  };
  return machine.run(input, script);
}

TEST(Rollback, LeavesNoTraceOfAnyInstruction) {
  Bench bench;
  Random random(3);
  for (const Form& form : supported_forms()) {
    bench.machine.load(form.program);
    const Input input = random_operands(form, random);
    const Outcome expected = bench.run(input);
    const Outcome actual = run_with_detours(bench.machine, input, {form.pc, form.pc + 8}, 30);
    EXPECT_EQ(actual.digest, expected.digest) << form.text;
    EXPECT_EQ(actual.instructions, expected.instructions) << form.text;
  }
}

TEST(Rollback, RestoresFlagsAndMemoryAtEveryInstruction) {
  Bench bench(R"(
    mov ecx, 5; mov rax, [secret]
  1:add rax, rax; adc [table + 60], rax; push rax; rcl rbx, 3; call 2f; pop rdx; seto dl
    sbb rdx, rbx; cmovl rax, rdx; dec ecx; jnz 1b
    mov edi, table + 128; mov ecx, 3; rep stosq; jmp exit
  2:imul rbx, rax; ret)");
  const Input input = input_of(0xc3a5'1234'8765'f00d);
  const auto expected = run_natively({{&bench.program, input}})[0];
  for (int length = 1; length < 20; ++length) {
    run_with_detours(bench.machine, input, kSampleCode, length);
    EXPECT_TRUE(final_state(bench.machine) == expected) << length;
  }
}

TEST(Rollback, UndoesNestedPathsOneAtATime) {
  Bench bench("1: inc rbx; mov [table], rbx; here: nop; jmp 1b");
  Machine& machine = bench.machine;
  std::vector<uint64_t> seen;
  Script script;
  script.on_step = [&](const Step& step) {
    if (step.instruction.pc() != bench.at("here")) return;
    EXPECT_EQ(machine.read(kRbx), machine.memory().read_word(kTable, 8));
    seen.push_back(machine.read(kRbx));
    if (seen.size() < 3) return machine.checkpoint();
    machine.depth() ? machine.rollback() : machine.finish(kFinished);
  };
  machine.run(input_of(0), script);
  EXPECT_EQ(seen, (std::vector<uint64_t>{1, 2, 3, 2, 1}));
}

// Runs `text` as a wrong path. Returns where that ended, and rbx there.
std::pair<Address, uint64_t> wrong_path(Bench& bench, const std::string& text) {
  bench.load("nop; jmp exit; wrong: " + text);
  Machine& machine = bench.machine;
  std::pair<Address, uint64_t> end;
  Script script;
  script.on_step = [&, started = false](const Step&) mutable {
    if (!std::exchange(started, true)) machine.checkpoint(), machine.jump(bench.at("wrong"));
  };
  script.on_dead_end = [&](Address pc) { end = {pc, machine.read(kRbx)}, machine.rollback(); };
  const Outcome outcome = machine.run(input_of(0), script);
  EXPECT_TRUE(outcome.ending.finished()) << text;
  EXPECT_EQ(outcome.instructions, 2) << text;
  EXPECT_EQ(machine.read(kRbx), 0) << text;
  return end;
}

TEST(Bookmarks, CanBeReleasedOrReturnedToInAnyOrder) {
  Bench bench(".rept 40; add rax, 3; add [table], rax; .endr");
  const Outcome expected = bench.run();
  Random random(1);
  for (int trial = 0; trial < 200; ++trial) {
    Script script;
    size_t held = 0;
    int returns = 0;
    script.on_step = [&](const Step&) {
      if (held && returns < 5 && random.percent(10)) {
        ++returns;
        return bench.machine.rollback(held = random.below(held));
      }
      if (held && random.percent(50)) bench.machine.release(random.below(held--));
      if (random.percent(50)) bench.machine.bookmark(), ++held;
    };
    const Outcome outcome = bench.machine.run(input_of(0), script);
    ASSERT_EQ(outcome.digest, expected.digest);
    ASSERT_EQ(outcome.instructions, expected.instructions);
  }
}

TEST(WrongPath, SkipsInstructionsThatFault) {
  Bench bench;
  for (std::string fault : {"div ecx", "mov rbx, [8]", "mov [rip], al"}) {
    const auto end = wrong_path(bench, fault + "; inc ebx;" + fault + "; inc ebx;" + fault);
    EXPECT_EQ(end, std::pair(bench.program.exit, uint64_t{2})) << fault;
  }
}

TEST(WrongPath, EndsAtAJumpToAnAddressWithoutCode) {
  Bench bench;
  for (Address target : {Address{0}, kTable, kSampleCode.end, Address{0xdead'beef'0010'0000},
                         Address{1} << 63 | kSampleCode.begin, ~Address{0}}) {
    EXPECT_EQ(wrong_path(bench, "mov rax, " + std::to_string(target) + "; jmp rax").first, target);
  }
}

TEST(WrongPath, EndsAtASystemCallOrAnUnsupportedInstruction) {
  Bench bench;
  for (std::string text : {"syscall", "vpxor ymm0, ymm1, ymm2", "ud2", "hlt", ".byte 0xff, 0xe8"}) {
    const Address end = wrong_path(bench, "inc ebx; it: " + text).first;
    EXPECT_EQ(end, bench.at("it")) << text;
  }
}

TEST(Ending, NamesAnUnsupportedInstruction) {
  Bench bench("nop; it: vpaddd xmm0, xmm1, xmm2");
  const Ending ending = bench.run().ending;
  EXPECT_EQ(ending.kind, kUnsupported);
  EXPECT_EQ(ending.pc, bench.at("it"));
  EXPECT_EQ(ending.detail, "vpaddd xmm0, xmm1, xmm2");
}

TEST(Ending, IsUnsupportedAtAnyInvalidEncoding) {
  Bench bench("nop; it: .fill 8, 1, 0xcc");
  for (const Bytes& prefix : {Bytes{}, {0xf0}, {0x0f}, {0xf0, 0x0f}}) {
    for (int opcode = 0; opcode < 256; ++opcode) {
      for (int modrm = 0; modrm < 16; ++modrm) {
        Bytes bytes = prefix;
        bytes.insert(bytes.end(),
                     {uint8_t(opcode), uint8_t((modrm & 8 ? 0xc0 : 0) | modrm % 8 << 3)});
        Bytes& code = bench.program.contents[0].bytes;
        std::fill(std::ranges::copy(bytes, code.begin() + 1).out, code.end(), 0xcc);
        if (decode(std::span(code).subspan(1), 0).effect != Effect::kUnsupported) continue;
        bench.machine.load(bench.program);
        const Ending ending = bench.run().ending;
        ASSERT_TRUE(ending.kind == kUnsupported && ending.pc == bench.at("it"))
            << testing::PrintToString(bytes);
      }
    }
  }
}

TEST(Ending, IsATimeoutInAnEndlessLoop) {
  Bench bench("nop; it: jmp it");
  bench.program.instruction_limit = 1000;
  const Outcome outcome = bench.run();
  EXPECT_EQ(outcome.ending.kind, kTimeout);
  EXPECT_EQ(outcome.ending.pc, bench.at("it"));
  EXPECT_EQ(outcome.instructions, 1000);
}

TEST(Ending, IsATimeoutSoonerWhenCallsAndMarksMoveManyBytes) {
  for (std::string work : {"mov eax, 318; syscall", "nop dword ptr [rax + 0x5ec70001]"}) {
    Bench bench("again: mov edi, table; mov esi, 8192;" + work + "; jmp again");
    const Outcome outcome = bench.run();
    EXPECT_EQ(outcome.ending.kind, kTimeout);
    EXPECT_LT(outcome.instructions, bench.program.instruction_limit / 100);
  }
}

TEST(Ending, IsAFaultWhereTheProcessorFaults) {
  Bench bench;
  for (const char* text :
       {"it: mov rax, [0]", "it: mov [rip], al", "it: mov rax, [0x203ffc]", "it: mov rax, [-4]",
        "it: div ecx", "mov edx, 1; mov ecx, 1; it: div ecx"}) {
    bench.load(text);
    for (int run = 0; run < 3; ++run) {
      const Ending ending = bench.run().ending;
      EXPECT_TRUE(ending.kind == kFault && ending.pc == bench.at("it")) << text;
    }
  }
}

TEST(Ending, IsAFaultWhenTheLeastNumberIsDividedByMinusOne) {
  for (const std::string text : {"mov ah, 0x80; idiv cl", "mov dh, 0x80; idiv cx",
                                 "bts edx, 31; idiv ecx", "bts rdx, 63; idiv rcx"}) {
    EXPECT_EQ(Bench("mov rcx, -1;" + text).run().ending.kind, kFault) << text;
  }
}

TEST(Machine, StartsEveryRunFromTheLoadedState) {
  Bench bench("inc qword ptr [table + 60]; adc rax, [table + 60]; paddq xmm1, [secret]; stc");
  const uint64_t first = bench.run(input_of(1)).digest;
  EXPECT_NE(bench.run(input_of(2)).digest, first);
  EXPECT_EQ(bench.run(input_of(1)).digest, first);
  EXPECT_EQ(bench.machine.read(kRax), 1);
}

TEST(Substitution, GivesBackWhatEachLoadOfAnInstructionHid) {
  Bench bench(
      "mov esi, secret; mov edi, known; it: cmpsb; setz al; mov bl, [secret]; mov bh, [known]");
  Substitution substitution;
  Script script;
  script.on_step = [&](const Step& step) {
    substitution.undo(bench.machine);
    if (step.instruction.pc() != bench.at("it")) return;
    for (const Access& access : step.accesses) substitution.make(bench.machine, access, Bytes{9});
  };
  bench.machine.run(input_of(1, 2), script);
  EXPECT_EQ(bench.machine.read(kRax), 1);
  EXPECT_EQ(bench.machine.read(kRbx), 0x201);
}

TEST(Machine, OverwritesTheRegistersThatASystemCallDoes) {
  Bench bench("mov rcx, [secret]; mov r11, rcx; mov eax, 39; syscall; it: nop");
  EXPECT_EQ(bench.run(input_of(1)).digest, bench.run(input_of(2)).digest);
  EXPECT_EQ(bench.machine.read(kRcx), bench.at("it"));
}

TEST(Machine, ForgetsThePreviousProgram) {
  Bench bench("mov eax, 1; mov [table], rax");
  bench.run();
  bench.load("mov eax, 2; add rax, [table]");
  bench.run();
  EXPECT_EQ(bench.machine.read(kRax), 2);
}

TEST(Machine, SurvivesAnExceptionFromItsDriver) {
  Bench bench("mov eax, 7; nop");
  Script script;
  script.on_step = [](const Step&) { throw std::domain_error("stop"); };
  EXPECT_THROW(bench.machine.run(input_of(0), script), std::domain_error);
  EXPECT_TRUE(bench.run().ending.finished());
  EXPECT_EQ(bench.machine.read(kRax), 7);
}

TEST(Machine, ReleasesTheGivenValueAtADeclassification) {
  Bench bench("mov edi, secret; mov esi, 1; nop dword ptr [rax + 0x5ec70001]; mov rax, [secret]");
  Input input = input_of(0x1122);
  bench.run(input);
  EXPECT_EQ(bench.machine.declassified(), Bytes{0x22});
  input.declassified = {0x99};
  bench.run(input);
  EXPECT_EQ(bench.machine.read(kRax), 0x1199);
}

// Calls Linux with `arguments` set, and `string` at the label `path`.
// Makes `table` executable, and puts `mov eax, 0; ret` there.
const std::string kStaging =
    "mov eax, 10; mov edi, table; mov esi, 4096; mov edx, 7; syscall; mov r15, rdi;"
    "mov rax, 0xc300000000b8; mov [r15], rax;";

TEST(RewrittenCode, RunsAsItWasLastWritten) {
  Bench bench(kStaging + "call r15; mov ebx, eax; mov ecx, [known];" +
              "again: mov [r15 + 1], ecx; call r15; add ebx, eax; loop again");
  for (uint64_t count : {5, 1, 200, 5}) {
    ASSERT_TRUE(bench.run(input_of(0, count)).ending.finished());
    EXPECT_EQ(bench.machine.read(kRbx), count * (count + 1) / 2);
  }
}

TEST(RewrittenCode, TakesEffectInTheBlockThatIsRunning) {
  Bench bench("mov al, [known]; test al, al; jz it; mov [rip + it + 1], al; nop; it: mov ebx, 9");
  bench.program.regions[0].writable = true;
  bench.machine.load(bench.program);
  for (uint64_t value : {0, 3, 0, 4, 4}) {
    const Outcome outcome = bench.run(input_of(0, value));
    EXPECT_EQ(outcome.instructions, value ? 6 : 4);
    EXPECT_EQ(bench.machine.read(kRbx), value ? value : 9);
  }
}

TEST(RewrittenCode, IsTakenBackWithAWrongPath) {
  Bench bench(kStaging + "mov ecx, 4; again: call r15; add ebx, eax; add dword ptr [r15 + 1], 3;" +
              "call r15; add ebx, eax; loop again");
  const uint64_t digest = bench.run().digest;
  EXPECT_EQ(bench.machine.read(kRbx), 48);
  for (int length = 1; length < 20; ++length) {
    EXPECT_EQ(run_with_detours(bench.machine, input_of(0), {0, kStack}, length).digest, digest);
  }
}

TEST(RewrittenCode, MayStraddleTheEdgeOfThePageThatWasOpened) {
  Bench bench(
      "mov eax, 10; mov edi, 0x101000; mov esi, 4096; mov edx, 7; syscall; jmp it;"
      ".org 4094; it: mov ebx, 0x12345678");
  EXPECT_TRUE(bench.run().ending.finished());
  EXPECT_EQ(bench.machine.read(kRbx), 0x12345678);
}

TEST(RewrittenCode, IsExecutableOnlyInTheRunThatAsked) {
  Bench bench("mov r15d, table; mov byte ptr [r15], 0xc3; cmp byte ptr [known], 0; jz it;" +
              kStaging + "it: call r15");
  for (uint64_t asks : {0, 1, 0, 1}) {
    EXPECT_EQ(bench.run(input_of(0, asks)).ending.kind, asks ? kFinished : kFault);
  }
}

}  // namespace
}  // namespace seqct
