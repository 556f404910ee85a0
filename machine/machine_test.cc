#include "machine/machine.h"

#include <gtest/gtest.h>
#include <sys/syscall.h>
#include <unicorn/unicorn.h>

#include <fstream>
#include <functional>
#include <set>
#include <utility>

#include "machine/injector.h"
#include "machine/testing/forms.h"
#include "machine/testing/native.h"

namespace seqct {
namespace {

using enum Ending::Kind;

struct Script : Driver {
  std::function<void(const Step&)> on_step = [](const Step&) {};
  std::function<void(Address)> on_dead_end;

  void step(const Step& step) override { on_step(step); }
  void dead_end(Address pc) override { on_dead_end(pc); }
};

// Saved environments hold pointers and padding that differ between processors.
bool is_state_image(const Form& form) {
  static const std::set<std::string> images = {"fxsave",  "fxsave64", "fxrstor", "fxrstor64",
                                               "fnstenv", "fldenv",   "fnsave",  "frstor"};
  return images.contains(form.mnemonic);
}

bool is_comparable(const Form& form) {
  // These show system flags, sticky exception flags and empty x87 registers, which the machine
  // does not model, or the upper half of a register that a 32-bit operation may leave alone, which
  // compilers never read.
  for (const char* start : {"pushf", "popf", "stmxcsr", "fdecstp", "fninit", "ffree", "bsf e",
                            "bsr e", "cmpxchg dword"}) {
    if (form.text.starts_with(start)) return false;
  }
  return form.defined_result && !is_state_image(form);
}

TEST(SupportedInstructions, GiveTheResultsOfTheHostProcessor) {
  constexpr size_t kTrials = 12, kFormsAtOnce = 64;
  Bench bench;
  Random random(1);
  size_t compared = 0;
  for (std::span<const Form> rest = supported_forms(); !rest.empty();) {
    const std::span<const Form> forms = rest.first(std::min(kFormsAtOnce, rest.size()));
    rest = rest.subspan(forms.size());
    std::vector<NativeRun> runs;
    std::vector<const Form*> comparable;
    for (const Form& form : forms) {
      if (!is_comparable(form)) continue;
      comparable.push_back(&form);
      for (size_t i = 0; i < kTrials; ++i)
        runs.push_back({&form.program, random_operands(form, random)});
    }
    const auto expected = run_natively(runs);
    for (size_t first = 0; const Form* form : comparable) {
      bench.machine.load(form->program);
      for (size_t i = std::exchange(first, first + kTrials); i < first; ++i) {
        if (!expected[i]) continue;
        const Ending ending = bench.run(runs[i].input).ending;
        const Bytes memory = final_state(bench.machine).memory;
        ++compared;
        if (ending.finished() && memory == expected[i]->memory) continue;
        const size_t offset =
            std::ranges::mismatch(memory, expected[i]->memory).in1 - memory.begin();
        ADD_FAILURE() << form->text << ": result byte " << kSecret + offset - Form::kResults.begin
                      << " differs " << ending.detail;
        break;
      }
    }
  }
  EXPECT_GT(compared, 2000 * kTrials);
}

TEST(SupportedInstructions, IncludeThoseThatCryptoCodeUses) {
  std::set<std::string> supported;
  for (const Form& form : supported_forms()) supported.insert(form.mnemonic);
  for (const char* mnemonic : {"mulx", "adcx", "adox", "rorx", "andn", "shlx", "aesenc", "pshufb",
                               "palignr", "pinsrd", "pmuludq", "movbe", "fxsave"}) {
    EXPECT_TRUE(supported.contains(mnemonic)) << mnemonic;
  }
}

struct Touched {
  std::set<Address> read, written;

  void add(bool writes, Address address, size_t size) {
    for (size_t i = 0; i < size; ++i) (writes ? written : read).insert(address + i);
  }
};

// What Unicorn's memory hooks see the instruction at `pc` do.
Touched touched_on_unicorn(const Program& program, const Input& input, Address pc) {
  struct Watch {
    Address pc;
    bool active = false;
    Touched touched;
  } watch{pc};
  uc_engine* engine;
  uc_open(UC_ARCH_X86, UC_MODE_64, &engine);
  uc_ctl_set_cpu_model(engine, UC_CPU_X86_BROADWELL);
  uc_ctl_set_tcg_buffer_size(engine, 1 << 20);
  for (const Region& region : program.regions) {
    uc_mem_map(engine, region.range.begin, region.range.size(), UC_PROT_ALL);
  }
  for (const Contents& each : program.contents) {
    uc_mem_write(engine, each.address, each.bytes.data(), each.bytes.size());
  }
  for_each_slot(program.slots, input.bytes, [&](const Slot& slot, auto bytes) {
    uc_mem_write(engine, slot.address, bytes.data(), bytes.size());
  });
  uc_reg_write(engine, UC_X86_REG_RSP, &program.registers.general[kRsp]);
  uc_reg_write(engine, UC_X86_REG_FS_BASE, &program.registers.fs_base);
  const uc_cb_hookcode_t on_code = [](uc_engine*, uint64_t at, uint32_t, void* data) {
    static_cast<Watch*>(data)->active = at == static_cast<Watch*>(data)->pc;
  };
  const uc_cb_hookmem_t on_memory = [](uc_engine*, uc_mem_type type, uint64_t address, int size,
                                       int64_t, void* data) {
    Watch& watch = *static_cast<Watch*>(data);
    if (watch.active) watch.touched.add(type == UC_MEM_WRITE, address, size);
  };
  uc_hook hook;
  uc_hook_add(engine, &hook, UC_HOOK_CODE, reinterpret_cast<void*>(on_code), &watch, 1, 0);
  uc_hook_add(engine, &hook, UC_HOOK_MEM_READ | UC_HOOK_MEM_WRITE,
              reinterpret_cast<void*>(on_memory), &watch, 1, 0);
  uc_emu_start(engine, program.registers.pc, program.exit, 0, 0);
  uc_close(engine);
  return watch.touched;
}

std::optional<Touched> touched_on(Machine& machine, const Input& input, Address pc) {
  Touched touched;
  Script script;
  script.on_step = [&](const Step& step) {
    if (step.instruction.pc() != pc) return;
    for (const Access& access : step.accesses) {
      if (access.reads) touched.add(false, access.address, access.size);
      if (access.writes) touched.add(true, access.address, access.size);
    }
  };
  if (!machine.run(input, script).ending.finished()) return std::nullopt;
  return touched;
}

TEST(Accesses, MatchMemoryHooksForEveryInstruction) {
  Bench bench;
  Random random(2);
  std::set<std::string> compared;
  for (const Form& form : supported_forms()) {
    const bool names_memory = form.text.find('[') != std::string::npos;
    const std::string shape = form.text.substr(0, form.text.find(names_memory ? '[' : ' '));
    if (compared.contains(shape)) continue;
    bench.machine.load(form.program);
    const Input input = random_operands(form, random);
    const auto ours = touched_on(bench.machine, input, form.pc);
    if (!ours) continue;
    compared.insert(shape);
    const Touched theirs = touched_on_unicorn(form.program, input, form.pc);
    if (is_state_image(form)) {  // Their padding is not touched.
      EXPECT_TRUE(std::ranges::includes(ours->written, theirs.written)) << form.text;
      EXPECT_TRUE(std::ranges::includes(ours->read, theirs.read)) << form.text;
      continue;
    }
    EXPECT_EQ(ours->written, theirs.written) << form.text;
    // Unicorn loads a whole vector for some narrower operands.
    EXPECT_EQ(ours->read.empty(), theirs.read.empty()) << form.text;
    EXPECT_TRUE(std::ranges::mismatch(ours->read, theirs.read).in1 == ours->read.end())
        << form.text;
  }
  EXPECT_GT(compared.size(), 1000);
}

TEST(Accesses, MatchMemoryHooksForEveryWayOfAddressing) {
  constexpr Address kHigh = 0x8000'0000;
  Bench bench;
  for (const char* text : {
           "mov ebx, table; mov ecx, 3; it: mov rax, [rbx + 8 * rcx - 5]",
           "it: mov eax, [rip + 0x100000]",
           "it: mov dword ptr [rip + 0x100000], 7",
           "it: mov eax, [eip + 0x100000]",
           "it: movabs rax, [table]",
           "it: mov rax, fs:[0x28]",
           "mov rbx, -8; it: mov fs:[rbx], rax",
           "mov rbx, 0x100000000 + table; it: mov eax, [ebx]",
           "mov ebx, -8; it: mov eax, [ebx + table + 16]",
           "it: addr32 mov ebx, [0x80000010]",
           "it: .byte 0x67, 0xa1; .long 0x80000010",
           "it: push qword ptr [rsp + 8]",
           "it: pop qword ptr [rsp + 8]",
           "it: pop word ptr [rsp]",
           "it: pushw 7",
           "it: pushfq",
           "it: addr32 push rax",
           "lea rbp, [rsp - 64]; it: leave",
           "it: call exit",
           "push offset exit; it: call [rsp]",
           "push offset exit; it: jmp [rsp]",
           "push offset exit; it: ret 16",
           "mov rax, -65; it: bts qword ptr [table], rax",
           "mov eax, -1; it: btr dword ptr [table], eax",
           "mov eax, 0x18000; it: bt word ptr [table + 0x1000], ax",
           "it: lock cmpxchg [table], ebx",
           "mov eax, 1; it: lock cmpxchg16b [table]",
           "mov esi, table; mov edi, stack; mov ecx, 3; std; it: rep movsq",
           "mov esi, 8; mov edi, stack; it: movs byte ptr [rdi], fs:[rsi]",
           "mov esi, table; mov edi, stack; mov ecx, 3; it: repe cmpsw",
           "xor ecx, ecx; it: rep stosb",
           "mov edi, table; mov rcx, 0x100000000; it: addr32 rep stosb",
       }) {
    bench.load(text);
    bench.program.registers.fs_base = kTable;
    bench.program.regions.push_back({{kHigh, kHigh + kPageSize}, true});
    bench.machine.load(bench.program);
    const auto ours = touched_on(bench.machine, input_of(0), bench.at("it"));
    const Touched theirs = touched_on_unicorn(bench.program, input_of(0), bench.at("it"));
    EXPECT_TRUE(ours && ours->read == theirs.read && ours->written == theirs.written) << text;
  }
}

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
int64_t system_call(Bench& bench, int number, std::string arguments, std::string string = "") {
  bench.load(arguments + "; mov eax, " + std::to_string(number) +
             "; syscall; jmp exit; path: .asciz \"" + string + "\"");
  EXPECT_TRUE(bench.run().ending.finished());
  return bench.machine.read(kRax);
}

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

TEST(RewrittenCode, IsExecutableOnlyInTheRunThatAsked) {
  Bench bench("mov r15d, table; mov byte ptr [r15], 0xc3; cmp byte ptr [known], 0; jz it;" +
              kStaging + "it: call r15");
  for (uint64_t asks : {0, 1, 0, 1}) {
    EXPECT_EQ(bench.run(input_of(0, asks)).ending.kind, asks ? kFinished : kFault);
  }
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
  Bench bench("mov rax, [known]; it: syscall");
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
