// What gets executed: AFL++'s genomes, any machine code, and any system calls.
#include <sys/mman.h>
#include <sys/syscall.h>

#include "fuzzing/parser.h"
#include "harness/afl/genome_file.h"
#include "harness/relational/campaign.h"
#include "machine/testing/audit.h"
#include "machine/testing/sample.h"
#include "machine/validation.h"

namespace seqct::fuzzing {
namespace {

constexpr uint64_t kCases = 4;
constexpr uint64_t kMostInstructions = 300;
// So that the control on `baseline` runs too.
constexpr uint64_t kProgramNumber = 0;

Bytes bytes_of(const std::vector<uint64_t>& words) {
  const auto* first = reinterpret_cast<const uint8_t*>(words.data());
  return {first, first + 8 * words.size()};
}

BatchResult test(Program program, uint64_t seed) {
  static Tester tester({});
  BatchResult result;
  fuzz_program(tester, {}, std::move(program), kProgramNumber, seed, kCases, result);
  return result;
}

void run_genome(Data data) {
  const auto words = words_of(data.first(std::min(data.size(), 8 * Genome::kMostGenes)));
  const Genome genome{words[kShapeWord], {words.begin() + kFirstGeneWord, words.end()}};
  const BatchResult result = test(link(generate(genome, {})), words[kInputSeedWord]);
  for (const auto& [cause, finding] : result.findings) {
    expect(false, "a generated program fails: " + cause + " " + finding.cause.detail);
  }
}

Bytes genome() {
  Bytes bytes(8 * 28);
  Random(1).fill(bytes);
  return bytes;
}

// As a Revizor test case, which is the shortest way to the model, taint and the core.
void run_code(Data data) {
  Program program = link_revizor_code({data.begin(), data.end()});
  validate(program);
  program.instruction_limit = kMostInstructions;
  test(std::move(program), 1);
}

Bytes code() {
  const Sample sample = assemble(R"(
    and ebx, 0xff8; mov ecx, 3
    1: call 2f; dec ecx; jnz 1b
    test al, 1; jz 3f; div rbx; jmp 3f
    2: mov rdx, [r14 + rbx]; movq xmm1, rdx; mov [r14 + rcx * 8], rdx; ret
    3: mov rsi, r14; lea rdi, [rsi + 64]; mov cl, 2; rep movsb; lfence)");
  return sample.contents[0].bytes;
}

// Only a wrong path reaches `data`, on the latest processor that the host can run.
void run_into_data(Data data) {
  constexpr size_t kRoom = 256;
  static const Sample frame = assemble(R"(
    mov eax, offset table; mov rbx, rax; mov rsi, rax; mov rdi, rax; mov rcx, [secret]
    cmp [table], rax; jne exit; data: .fill 256, 1, 0x90)");
  Program program = frame;
  program.cpu = processors().back();
  std::ranges::copy(
      data.first(std::min(data.size(), kRoom)),
      program.contents[0].bytes.begin() + (frame.labels.at("data") - kSampleCode.begin));
  test(std::move(program), 1);
  const std::string problem = audit_new_stubs();
  expect(problem.empty(), problem);
}

Bytes vector_code() {
  const Sample sample = assemble(R"(
    vmovdqu ymm1, [rsi]; vpshufb ymm2, ymm1, [rdi + 32]; vfmadd231pd ymm3, ymm2, ymm1
    vpgatherdd ymm4, [rax + 4 * ymm1], ymm2; pclmulqdq xmm1, xmm2, 1; pdep rdx, rcx, [rbx]
    kmovq k1, rcx; vpternlogq zmm17{k1}, zmm1, [rsi]{1to8}, 0x96; vmovdqu8 [rdi]{k1}, zmm17
    vpscatterdd [rbx + zmm5]{k1}, zmm2; vptest ymm1, ymm2; divsd xmm0, xmm1; vzeroupper)");
  return sample.contents[0].bytes;
}

// Each seven words are a call's number and arguments. All of `data` is also memory to point at.
void make_calls(Data data) {
  static const Sample caller = assemble(R"(
    mov esp, offset table; mov ebx, 16
    1: pop rax; pop rdi; pop rsi; pop rdx; pop r10; pop r8; pop r9; syscall; dec ebx; jnz 1b)");
  constexpr Range kHeap{0x4000'0000, 0x4010'0000};
  Program program = caller;
  program.regions.push_back({kHeap, true});
  program.heap = {{kHeap.begin, kHeap.begin + kPageSize}, {kHeap.begin + kPageSize, kHeap.end}};
  program.instruction_limit = kMostInstructions;
  data = data.first(std::min<size_t>(data.size(), kPageSize));
  program.contents.push_back({kTable, {data.begin(), data.end()}});
  Files files;
  files.add("a", Bytes(5000, 1));
  for (Linux kernel : {Linux(), Linux(files)}) {
    Machine machine(kernel);
    machine.load(program);
    Sequential driver;
    machine.run(input_of(0), driver);
    validate(machine.snapshot());
  }
}

Bytes calls() {
  constexpr uint64_t kName = kTable + 8 * 6, kBuffer = kTable + 2048;
  return bytes_of({
      // clang-format off
      SYS_writev, 1, kTable, 2, 0, 0, 'a',
      SYS_getrandom, kBuffer, 16, 0, 0, 0, 0,
      SYS_mmap, 0, 4096, PROT_WRITE, MAP_ANONYMOUS, 0, 0,
      SYS_brk, 0x4000'0100, 0, 0, 0, 0, 0,
      SYS_open, kName, 0, 0, 0, 0, 0,
      SYS_fstat, 3, kBuffer, 0, 0, 0, 0,
      SYS_pread64, 3, kBuffer, 64, 8, 0, 0,
      SYS_mmap, 0, 8192, PROT_EXEC, 0, 3, 0,
      SYS_mmap, 0x5000'0000, 4096, PROT_WRITE, MAP_ANONYMOUS | MAP_FIXED, 0, 0,
      SYS_close, 3, 0, 0, 0, 0, 0,
      // clang-format on
  });
}

}  // namespace

const Parser kGenome{"genome", run_genome, genome};
const Parser kMachineCode{"machine_code", run_code, code};
const Parser kWrongPath{"wrong_path", run_into_data, vector_code};
const Parser kSystemCalls{"system_calls", make_calls, calls};

}  // namespace seqct::fuzzing
