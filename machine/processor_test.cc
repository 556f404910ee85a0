#include <gtest/gtest.h>

#include "machine/stub.h"
#include "machine/testing/audit.h"
#include "machine/testing/native.h"
#include "machine/testing/sample.h"

namespace seqct {
namespace {

using enum Ending::Kind;

#define NEEDS(level) \
  if (host_level() < Isa::level) GTEST_SKIP() << "the host lacks these instructions"

struct On : Bench {
  On(const std::string& cpu, const std::string& text) : Bench(text) {
    program.cpu = cpu;
    machine.load(program);
  }
};

TEST(Processor, ShowsItsFeatures) {
  const std::string text = "mov eax, 1; cpuid; mov esi, ecx; mov eax, 7; xor ecx, ecx; cpuid";
  for (int level = 1; const std::string& cpu : processors()) {
    On bench(cpu, text);
    bench.run();
    constexpr int kSse42 = 20, kAes = 25, kAvx2 = 5, kAvx512 = 16;
    EXPECT_EQ(bench.machine.read(kRsi) >> kSse42 & 1, level >= 2) << cpu;
    EXPECT_EQ(bench.machine.read(kRsi) >> kAes & 1, level >= 3) << cpu;
    EXPECT_EQ(bench.machine.read(kRbx) >> kAvx2 & 1, level >= 3) << cpu;
    EXPECT_EQ(bench.machine.read(kRbx) >> kAvx512 & 1, level >= 4) << cpu;
    ++level;
  }
}

TEST(Processor, EnablesTheStateOfItsRegisters) {
  NEEDS(kV3);
  On bench("x86-64-v3", "xor ecx, ecx; xgetbv");
  EXPECT_TRUE(bench.run().ending.finished());
  EXPECT_EQ(bench.machine.read(kRax), 7);
}

TEST(Processor, SaysWhichInstructionItLacks) {
  for (const char* text :
       {"pshufb xmm0, xmm1", "aesenc xmm0, xmm1", "vpxor ymm0, ymm1, ymm2", "kmovw k1, eax"}) {
    EXPECT_EQ(On("x86-64", text).run().ending.detail, "the processor lacks " + std::string(text));
  }
  EXPECT_EQ(On("x86-64", "rdrand eax").run().ending.detail, "rdrand eax");
  EXPECT_TRUE(On("x86-64", "rep bsf eax, ebx").run().ending.finished());
  EXPECT_TRUE(
      On("", "pshufb xmm0, xmm1; aesenc xmm0, xmm1; mulx eax, ebx, ecx").run().ending.finished());
}

TEST(Processor, MustBeOneThatTheHostCanRun) {
  EXPECT_THROW(On("x86-64-v5", ""), std::invalid_argument);
  if (host_level() < Isa::kV4) {
    EXPECT_THROW(On("x86-64-v4", ""), std::invalid_argument);
  }
}

// `text` has a table of 1 KiB of arbitrary bytes, which it also leaves its results in.
void expect_as_on_the_host(const std::string& text) {
  On bench(processors().back(), text);
  bench.program.slots.push_back({kTable, 1024});
  bench.machine.load(bench.program);
  Random random(1);
  std::vector<NativeRun> runs(4, {&bench.program, {Bytes(input_size(bench.program.slots))}});
  for (NativeRun& run : runs) random.fill(run.input.bytes);
  for (size_t i = 0; const auto& expected : run_natively(runs)) {
    EXPECT_EQ(bench.run(runs[i++].input).ending.detail, "") << text;
    EXPECT_TRUE(expected && final_state(bench.machine).memory == expected->memory) << text;
  }
}

TEST(Gathers, GiveTheResultsOfTheHost) {
  NEEDS(kV3);
  for (const std::string form : {"vpgatherdd ymm0, [table + 512 + 4 * ymm1], ymm2",
                                 "vgatherdps xmm0, [table + 512 + xmm1], xmm2",
                                 "vpgatherdq ymm0, [table + 512 + 8 * xmm1], ymm2",
                                 "vpgatherdq xmm0, [table + 512 + 8 * xmm1], xmm2",
                                 "vpgatherqd xmm0, [table + 512 + 2 * ymm3], xmm2",
                                 "vpgatherqd xmm0, [table + 512 + 2 * xmm3], xmm2",
                                 "vgatherqpd ymm0, [table + 512 + ymm3], ymm2"}) {
    expect_as_on_the_host(
        ".irp i, 0, 1, 2; vmovdqu ymm\\i, [table + 32 * \\i]; .endr; vpsrad ymm1, ymm1, 26; "
        "vpmovsxdq ymm3, xmm1;" +
        form + "; vmovdqu [table], ymm0; vmovdqu [table + 32], ymm2");
  }
}

TEST(Gathers, AndScattersGiveTheResultsOfTheHostUnderAMaskRegister) {
  NEEDS(kV4);
  for (const std::string form : {"vpgatherdd zmm20{k1}, [table + 512 + 4 * zmm17]",
                                 "vpgatherqd xmm20{k1}, [table + 512 + xmm3]",
                                 "vgatherdpd zmm20{k1}, [table + 512 + 8 * ymm17]",
                                 "vpscatterdd [table + 512 + zmm17]{k1}, zmm20",
                                 "vpscatterqd [table + 512 + 4 * zmm3]{k1}, ymm20",
                                 "vscatterdpd [table + 512 + 8 * xmm17]{k1}, xmm20"}) {
    expect_as_on_the_host(
        "vmovdqu64 zmm20, [table]; vpsrad zmm17, [table + 64], 26; vpmovsxdq zmm3, ymm17; kmovq "
        "k1, [table + 128];" +
        form + "; vmovdqu64 [table], zmm20; kmovq [table + 64], k1");
  }
}

TEST(WideRegisters, KeepTheirUpperPartsThroughSseAndNotThroughAvx) {
  NEEDS(kV3);
  for (const std::string text : {"pshufb xmm0, xmm1", "addps xmm0, xmm1", "sha256rnds2 xmm1, xmm0",
                                 "movq xmm0, rax", "vmovq xmm0, rax", "vzeroupper", "vzeroall",
                                 "fxsave [table + 512]; fxrstor [table + 512]; mov edi, table + "
                                 "512; mov ecx, 64; rep stosq"}) {
    expect_as_on_the_host(
        "vmovdqu ymm0, [table]; vmovdqu ymm1, [table + 32];" + text +
        "; vmovdqu [table], ymm0; vmovdqu [table + 32], ymm1; stmxcsr [table + 64]");
  }
}

TEST(MaskedAccesses, FaultOnlyOnEnabledElements) {
  NEEDS(kV4);
  for (const std::string form : {"vmovdqu8 zmm0{k1}{z}, [rbx]", "vmovdqu8 [rbx]{k1}, zmm0",
                                 "vpcmpeqb k2{k1}, zmm0, [rbx]"}) {
    On bench("x86-64-v4", "kmovq k1, [known]; mov ebx, stack + 256 - 3;" + form);
    EXPECT_EQ(bench.run(input_of(0, 0b111)).ending.kind, kFinished) << form;
    EXPECT_EQ(bench.run(input_of(0, 0b1000)).ending.kind, kFault) << form;
  }
}

TEST(Snapshot, KeepsTheWideRegistersAndTheFloatingPointModes) {
  NEEDS(kV4);
  On bench("x86-64-v4", R"(
    mov eax, 7; vpbroadcastd zmm3, eax; vpbroadcastd zmm31, eax; kmovw k7, eax
    push 0x7fa1; ldmxcsr [rsp]; push 0xc7f; fldcw [rsp]
    it: vpaddd zmm0{k7}{z}, zmm3, zmm31; vpaddd zmm0, zmm0, zmm3; vmovdqu32 [table], zmm0
    stmxcsr [table + 64]; fnstcw [table + 68])");
  const Address exit = std::exchange(bench.program.exit, bench.at("it"));
  bench.run();
  Program rest = bench.machine.snapshot();
  rest.exit = exit;
  Bench other;
  other.machine.load(rest);
  other.run();
  const Memory& memory = other.machine.memory();
  EXPECT_EQ(memory.read_word(kTable, 4), 21);
  EXPECT_EQ(memory.read_word(kTable + 60, 4), 7);
  EXPECT_EQ(memory.read_word(kTable + 64, 6), 0xc7f'0000'7fa1);
}

TEST(Stubs, HoldNothingOfTheDataThatAWrongPathRunsInto) {
  NEEDS(kV3);
  constexpr size_t kPlaces = 500, kSpacing = 16;
  On bench(processors().back(),
           "mov eax, offset table; mov rbx, rax; mov rsi, rax; mov rdi, rax; it: nop; jmp exit; "
           "data: .fill 8000");
  Random random(4);
  const size_t before = Stub::all_code().size();
  for (int round = 0; round < 60; ++round) {
    for (size_t place = 0; place < kPlaces; ++place) {
      const auto bytes =
          std::span(bench.program.contents[0].bytes)
              .subspan(bench.at("data") - kSampleCode.begin + place * kSpacing, kSpacing);
      random.fill(bytes);
      bytes[0] = random.pick({0x62, 0x62, 0xc4, 0xc5, 0x0f, 0x66});
      if (bytes[0] == 0x66) bytes[1] = 0x0f;
      if (bytes[0] == 0xc4) bytes[1] &= 0xe3;
      if (bytes[0] == 0x62) bytes[1] &= 0xf3, bytes[2] |= 4;
    }
    bench.machine.load(bench.program);
    size_t place = 0, length = 0;
    Script script;
    script.on_dead_end = [&](Address) { bench.machine.rollback(); };
    script.on_step = [&](const Step& step) {
      if (bench.machine.depth()) {
        if (++length > 4) bench.machine.rollback();
      } else if (step.instruction.pc() == bench.at("it") && place < kPlaces) {
        length = 0;
        bench.machine.checkpoint();
        bench.machine.jump(bench.at("data") + kSpacing * place++);
      }
    };
    const Outcome outcome = bench.machine.run(input_of(0), script);
    ASSERT_EQ(outcome.digest, bench.run().digest);
  }
  EXPECT_GT(Stub::all_code().size(), before + 500);
  EXPECT_EQ(audit_new_stubs(), "");
}

// Makes the request `code` about eight bytes at `table`, and leaves its answer in rdx.
std::string request(const std::string& code) {
  return "push 8; push offset table; push " + code +
         "; mov rax, rsp; mov edx, 5; rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, "
         "rbx;";
}

TEST(ClientRequests, AreAnsweredAsMemcheckDoes) {
  for (const auto& [code, answer] :
       {std::pair{"0x1001", 1}, {"0x4d430001", -1}, {"0x4d430002", -1}, {"0x1002", 5}}) {
    Bench bench(request(code));
    bench.run();
    EXPECT_EQ(bench.machine.read(kRdx), answer) << code;
  }
}

TEST(ClientRequests, ChangeMarkedDataOnlyInAPartner) {
  Bench bench("mov qword ptr [table], 9;" + request("0x4d430001") + "mov r8, [table];" +
              request("0x4d430002") + "mov r9, [table]");
  Input input = input_of(0);
  input.secret_seed = 3;
  bench.run(input);
  EXPECT_TRUE(bench.machine.marked_secret());
  EXPECT_EQ(bench.machine.read(kR8), 9);
  input.is_partner = true;
  input.declassified = bench.machine.declassified();
  bench.run(input);
  EXPECT_NE(bench.machine.read(kR8), 9);
  EXPECT_EQ(bench.machine.read(kR9), 9);
}

}  // namespace
}  // namespace seqct
