// Zydis's description of each instruction, Unicorn's execution and the host processor must agree.
#include <gtest/gtest.h>
#include <unicorn/unicorn.h>

#include <set>
#include <utility>

#include "machine/testing/forms.h"
#include "machine/testing/native.h"

namespace seqct {
namespace {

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
  for (const char* start :
       {"pushf", "popf", "fdecstp", "fninit", "ffree", "bsf e", "bsr e", "cmpxchg dword"}) {
    if (form.text.starts_with(start)) return false;
  }
  return form.defined_result && !is_state_image(form);
}

// Returns how many runs it compared.
size_t compare_with_host(std::span<const Form> rest, size_t trials) {
  constexpr size_t kFormsAtOnce = 64;
  Bench bench;
  Random random(1);
  size_t compared = 0;
  while (!rest.empty()) {
    const std::span<const Form> forms = rest.first(std::min(kFormsAtOnce, rest.size()));
    rest = rest.subspan(forms.size());
    std::vector<NativeRun> runs;
    std::vector<const Form*> comparable;
    for (const Form& form : forms) {
      if (!is_comparable(form)) continue;
      comparable.push_back(&form);
      for (size_t i = 0; i < trials; ++i)
        runs.push_back({&form.program, random_operands(form, random)});
    }
    const auto expected = run_natively(runs);
    for (size_t first = 0; const Form* form : comparable) {
      bench.machine.load(form->program);
      for (size_t i = std::exchange(first, first + trials); i < first; ++i) {
        if (!expected[i]) continue;
        const Ending ending = bench.run(runs[i].input).ending;
        const Bytes memory = final_state(bench.machine).memory;
        ++compared;
        if (ending.finished() && memory == expected[i]->memory) continue;
        const size_t offset =
            std::ranges::mismatch(memory, expected[i]->memory).in1 - memory.begin();
        ADD_FAILURE() << form->text << ": result byte " << kSecret + offset - Form::kResults
                      << " differs " << ending.detail;
        break;
      }
    }
  }
  return compared;
}

TEST(SupportedInstructions, GiveTheResultsOfTheHostProcessor) {
  EXPECT_GT(compare_with_host(supported_forms(), 12), 2000 * 12);
}

// Prefixes that repeat, contradict each other or mean nothing, as in padding and in data.
TEST(SupportedInstructions, GiveThoseResultsBehindAnyPrefixes) {
  Random random(5);
  std::vector<Form> forms;
  while (forms.size() < 3000) {
    Form form = random.pick(supported_forms());
    Bytes prefixes(random.between(1, 3));
    for (uint8_t& prefix : prefixes)
      prefix = random.pick({0x26, 0x2e, 0x36, 0x3e, 0x66, 0x67, 0xf2, 0xf3, 0xf0, 0x40, 0x48});
    const auto hole = std::span(form.program.contents[0].bytes)
                          .subspan(form.pc - kSampleCode.begin, kLongestInstruction);
    const size_t length = decode(hole, 0).next() + prefixes.size();
    if (!is_comparable(form) || length > hole.size()) continue;
    std::shift_right(hole.begin(), hole.end(), prefixes.size());
    std::ranges::copy(prefixes, hole.begin());
    const Instruction instruction = decode(hole, 0);
    const std::string text = disassemble(hole, form.pc);
    if (instruction.effect != Effect::kNone || instruction.next() != length) continue;
    if (text != form.text && text != "lock " + form.text) continue;
    form.text += " as " + testing::PrintToString(Bytes(hole.begin(), hole.begin() + length));
    forms.push_back(std::move(form));
  }
  EXPECT_GT(compare_with_host(forms, 2), forms.size());
}

TEST(SupportedInstructions, LeaveOutPrefixesThatProcessorsReadDifferently) {
  for (const Bytes& bytes :
       {Bytes{0x66, 0xe9, 0, 0, 0, 0}, {0x66, 0xc3}, {0x64, 0x3e, 0x8b, 0x00}}) {
    EXPECT_EQ(decode(bytes, 0).effect, Effect::kUnsupported);
  }
  // The padded call of `__tls_get_addr`, and a `notrack` jump.
  for (const Bytes& bytes : {Bytes{0x66, 0x66, 0x48, 0xe8, 0, 0, 0, 0}, {0x3e, 0xff, 0xe0}}) {
    EXPECT_EQ(decode(bytes, 0).effect, Effect::kNone);
  }
}

TEST(SupportedInstructions, IncludeThoseThatCryptoCodeUses) {
  std::set<std::string> supported;
  for (const Form& form : supported_forms()) supported.insert(form.mnemonic);
  for (const char* mnemonic : {"mulx", "adcx", "adox", "rorx", "andn", "shlx", "aesenc", "pshufb",
                               "palignr", "pinsrd", "pmuludq", "movbe", "fxsave"}) {
    EXPECT_TRUE(supported.contains(mnemonic)) << mnemonic;
  }
  for (const char* mnemonic : {"pdep", "pclmulqdq", "sha256rnds2", "vpshufb", "vaesenc",
                               "vfmadd231pd", "vpmaskmovd", "lzcnt"}) {
    EXPECT_EQ(supported.contains(mnemonic) || host_level() < Isa::kV3, true) << mnemonic;
  }
  for (const char* mnemonic : {"vpternlogq", "vpmadd52luq", "vgf2p8affineqb", "vpermb", "kmovq"}) {
    EXPECT_EQ(supported.contains(mnemonic), host_level() == Isa::kV4) << mnemonic;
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
    if (compared.contains(shape) || form.program.cpu != "") continue;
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

}  // namespace
}  // namespace seqct
