#include <gtest/gtest.h>

#include "contracts/inputs.h"
#include "contracts/model.h"
#include "machine/testing/forms.h"

namespace seqct {
namespace {

// The address of each prefetch, with the bits of it that taint calls secret.
class Probes : private Driver {
 public:
  Probes(Machine& machine, const Input& input) : taint_(machine) {
    taint_.start();
    finished = machine.run(input, *this).ending.finished();
  }

  bool finished;
  std::vector<Partial> values;
  bool secret_control = false;  // Of a branch, or of where another access goes.
  uint64_t path = 0;            // A digest of both.

 private:
  void step(const Step& step) override {
    const Exposure exposure = taint_.step(step);
    if (step.instruction.effect == Effect::kPrefetch) {
      values.push_back({step.accesses[0].address, exposure.secret_address_bits[0]});
    } else {
      secret_control |= (exposure.branch | exposure.address) & kSecretLabel;
      path = combine(path, combine(step.instruction.pc(), step.enabled));
      for (const Access& access : step.accesses) path = combine(path, access.address);
    }
  }

  Taint taint_;
};

// Returns how many words of its results a secret changed.
size_t expect_covered(const Form& form, int trials, Random& random) {
  static Bench bench;
  bench.machine.load(form.program);
  size_t changed = 0;
  while (trials--) {
    Input input = random_operands(form, random);
    const Probes probes(bench.machine, input);
    if (!probes.finished || probes.secret_control) continue;
    change_secret_operands(input, random);
    const Probes others(bench.machine, input);
    if (!others.finished) continue;
    EXPECT_EQ(probes.path, others.path) << form.text;
    for (size_t i = 0; i < probes.values.size(); ++i) {
      const Partial probe = probes.values[i];
      const uint64_t difference = probe.value ^ others.values.at(i).value;
      changed += difference != 0;
      if (!(difference & ~probe.secret)) continue;
      ADD_FAILURE() << form.text << ": result word "
                    << (form.results_end - Form::kResults) / 8 - 1 - i << " changes in bits "
                    << std::hex << (difference & ~probe.secret);
      return changed;
    }
  }
  return changed;
}

TEST(Taint, CoversEveryBitThatASecretChangesInAnyInstruction) {
  Random random(1);
  size_t changed = 0;
  for (const Form& form : supported_forms()) {
    if (form.defined_result)
      changed += expect_covered(form, form.program.cpu.empty() ? 5 : 3, random);
  }
  EXPECT_GT(changed, 30'000);
}

// With --gtest_random_seed and --gtest_shuffle --gtest_repeat it tries others.
TEST(Taint, CoversEveryBitThatASecretChangesInASequenceOfInstructions) {
  Random random(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 1);
  size_t changed = 0;
  for (int i = 0; i < 4000; ++i) changed += expect_covered(random_sequence(random), 3, random);
  EXPECT_GT(changed, 30'000);
}

// Follows a run twice over, with short cuts and without.
class Twins : public Driver {
 public:
  Twins(Machine& machine, const Taint::Sources& sources, Random& random)
      : quick_(machine), general_(machine), random_(random) {
    for (Taint* each : {&quick_, &general_}) each->start(sources);
  }

  size_t plain_steps = 0;
  bool agree = true;

 private:
  void step(const Step& step) override {
    const bool doubts = random_.below(200) == 0, goes_back = random_.below(20) == 0;
    for (Taint* each : {&quick_, &general_}) {
      if (doubts) each->doubt_everything();
      if (!goes_back) continue;
      each->checkpoint();
      each == &quick_ ? each->step(step) : each->step_in_general(step);
      each->rollback();
    }
    agree &= quick_.step(step) == general_.step_in_general(step);
    plain_steps += step.instruction.plain.exists;
    const RegisterLabels &a = quick_.registers(), &b = general_.registers();
    agree &= !std::memcmp(a[0], b[0], (a[kRegisterCount] - a[0]) * sizeof(Labels));
    for (const Access& access : step.accesses) {
      const Address line = line_of(access.address);
      agree &= !std::memcmp(&quick_.labels_at(line), &general_.labels_at(line),
                            kLineSize * sizeof(Labels));
    }
  }

  Taint quick_, general_;
  Random& random_;
};

TEST(Taint, GivesTheSameByItsShortCuts) {
  Random random(GTEST_FLAG_GET(shuffle) ? testing::UnitTest::GetInstance()->random_seed() : 2);
  Bench bench;
  size_t plain_steps = 0;
  const auto compare = [&](const Form& form) {
    bench.machine.load(form.program);
    for (auto by_word : {std::optional<Secrecy>{}, {Secrecy::kSecret}, {Secrecy::kPublic}}) {
      Twins twins(bench.machine, {.by_word = by_word}, random);
      bench.machine.run(random_operands(form, random), twins);
      EXPECT_TRUE(twins.agree) << form.text;
      plain_steps += twins.plain_steps;
    }
  };
  for (const Form& form : supported_forms()) {
    if (form.program.cpu.empty()) compare(form);
  }
  for (int i = 0; i < 1000; ++i) compare(random_sequence(random));
  EXPECT_GT(plain_steps, 100'000);
}

// On the latest processor that the host can run.
void load(Bench& bench, const std::string& text) {
  bench.program = assemble(text);
  bench.program.cpu = processors().back();
  bench.machine.load(bench.program);
}

// The bits of rax that can be secret after `text`, which starts with the secret in rax.
uint64_t secret_bits_after(const std::string& text) {
  static Bench bench;
  load(bench, "mov rax, [secret];" + text + "; prefetcht0 [rax]");
  const Probes probes(bench.machine, input_of(0x0123'4567'89ab'cde8));
  EXPECT_TRUE(probes.finished) << text;
  return probes.values.at(0).secret;
}

TEST(Taint, IsExactOnCompilerIdioms) {
  constexpr uint64_t kAll = ~uint64_t{0};
  const std::pair<const char*, uint64_t> idioms[] = {
      {"xor eax, eax", 0},
      {"sub rax, rax", 0},
      {"mov eax, 5", 0},
      {"mov al, 5", kAll << 8},
      {"movzx eax, ah", 0xff},
      {"mov eax, eax", 0xffff'ffff},
      {"and eax, 0x3c", 0x3c},
      {"shr rax, 60", 0xf},
      {"shl eax, 24; shr eax, 30", 3},
      {"and eax, 15; lea rax, [table + 4 * rax]", 0x3c},
      {"and eax, 15; add eax, eax", 0x1e},
      {"and eax, 0x7f; movsx rax, al", 0x7f},
      {"movsx rax, al", kAll},
      {"and eax, 1; ror eax, 1", 0x8000'0000},
      {"xchg rax, rbx", 0},
      {"shl eax, 8; or eax, 4; mov ebx, eax; tzcnt eax, ebx", 0},
      {"shl eax, 8; mov ebx, eax; bsf eax, ebx", 0xffff'ffff},
      {"mov al, 1; test eax, eax; mov eax, 0; setz al", 0},
      {"mov al, 0; test eax, eax; mov eax, 0; setz al", 0xff},
      {"push rax; push 1; pop rax", 0},
      {"push rax; mov dword ptr [rsp], 0; pop rax", kAll << 32},
      {"movq xmm0, rax; pxor xmm0, xmm0; movq rax, xmm0", 0},
      {"cmp rax, 1; mov eax, 0; setb al", 0xff},
      {"cmp rax, 1; sbb rax, rax", kAll},
      {"cmp rax, 1; mov eax, 0; test eax, eax; setz al", 0},
      {"cmp rax, 1; mov eax, 0; inc ebx; setc al", 0xff},
      {"mov edi, secret; mov esi, 4; nop dword ptr [rax + 0x5ec70001]; mov rax, [secret]",
       kAll << 32},
      {"mov edi, table; mov esi, 1; nop dword ptr [rax + 0x5ec70002]; mov rax, [table]", 0xff},
  };
  for (const auto& [text, bits] : idioms) EXPECT_EQ(secret_bits_after(text), bits) << text;
}

// Each starts with the secret in the low half of xmm0, and leaves its result in the low half of
// xmm1.
void expect_exact(std::initializer_list<std::pair<std::string, uint64_t>> idioms) {
  for (const auto& [text, bits] : idioms) {
    EXPECT_EQ(secret_bits_after("movq xmm0, rax;" + text + "; movq rax, xmm1"), bits) << text;
  }
}

// As OpenSSL's Poly1305 does with the top limb, above which it keeps a flag.
TEST(Taint, LetsASecretCarryReachNoFurtherThanItCan) {
  EXPECT_EQ(secret_bits_after("mov rbx, rax; and eax, 3; add rbx, rbx; adc rax, 0"), 7);
  EXPECT_EQ(secret_bits_after("add rax, rax; mov eax, 0x100; adc rax, rax"), 1);
}

// And as it does with the sign of a power of its key, which says whether that has been computed.
TEST(Taint, LeavesTheSignOfASmallSecretPublic) {
  EXPECT_EQ(secret_bits_after("shr rax, 1; test rax, rax; mov eax, 0; sets al"), 0);
  EXPECT_EQ(secret_bits_after("shr rax, 1; test eax, eax; mov eax, 0; sets al"), 0xff);
  EXPECT_EQ(secret_bits_after("shr rax, 1; test rax, rax; mov eax, 0; setp al"), 0xff);
}

TEST(Taint, IsExactThroughSse) {
  expect_exact({{"pshufd xmm1, xmm0, 0x0e", 0},
                {"punpcklbw xmm1, xmm0", 0xff00'ff00'ff00'ff00},
                {"pinsrw xmm1, eax, 2", 0xffff'0000'0000},
                {"movdqa xmm1, xmm0; psrlw xmm1, 12", 0x000f'000f'000f'000f},
                {"movd xmm1, eax; paddd xmm1, xmm1", 0xffff'ffff},
                {"pcmpeqb xmm0, xmm2; pmovmskb eax, xmm0; movd xmm1, eax", 0xff},
                {"mov ebx, 0x0f00; movd xmm1, ebx; pand xmm1, xmm0", 0x0f00}});
}

TEST(Taint, IsExactThroughAvx) {
  if (host_level() < Isa::kV3) GTEST_SKIP() << "the host lacks AVX2";
  expect_exact({{"mov rbx, 0x8080808080080003; vmovq xmm2, rbx; vpshufb ymm1, ymm0, ymm2", 0xffff},
                {"vpshufb ymm1, ymm2, ymm0; vpsrldq xmm1, xmm1, 7", 0xff},
                {"vinserti128 ymm2, ymm2, xmm0, 1; vpermq ymm1, ymm2, 2", ~uint64_t{0}},
                {"vinserti128 ymm2, ymm2, xmm0, 1; vzeroupper; vpermq ymm1, ymm2, 2", 0},
                {"mov ebx, 0x8000; vmovd xmm3, ebx; vpblendvb ymm1, ymm2, ymm0, ymm3", 0xff00},
                {"vpblendd ymm1, ymm0, ymm2, 1", 0xffff'ffff'0000'0000},
                {"vpxor ymm1, ymm0, ymm0", 0},
                {"vcvtsi2sd xmm1, xmm0, rbx", 0}});
}

TEST(Taint, IsExactThroughMasks) {
  if (host_level() < Isa::kV4) GTEST_SKIP() << "the host lacks AVX-512";
  const std::string mask = "mov ebx, 0b101; kmovd k1, ebx;";
  expect_exact({{mask + "vmovdqu8 zmm1{k1}{z}, zmm0", 0xff'00ff},
                {mask + "vmovdqa xmm1, xmm0; vpaddw zmm1{k1}, zmm2, zmm3", 0xffff'0000'ffff'0000},
                {mask + "mov edi, table; vmovdqu8 [rdi]{k1}, zmm0; movq xmm1, [table]", 0xff'00ff},
                {mask + "vpcompressb zmm1{k1}{z}, zmm0", 0xffff},
                {"and eax, 2; kmovd k1, eax; vpaddb zmm1{k1}, zmm2, zmm3", 0xff00},
                {"vmovdqa xmm1, xmm0; vpternlogd zmm1, zmm1, zmm1, 0xff", 0}});
}

// As the dynamic loader does around the lazy binding of a call.
TEST(Taint, FollowsVectorRegistersThroughASavedState) {
  const std::string saved_and_restored =
      "movd xmm9, eax; fxsave [table]; pxor xmm9, xmm9; movq xmm2, rax; fxrstor [table];";
  EXPECT_EQ(secret_bits_after(saved_and_restored + "movq rax, xmm9"), 0xffff'ffff);
  EXPECT_EQ(secret_bits_after(saved_and_restored + "movq rax, xmm2"), 0);
}

TEST(Taint, ReachesEveryByteThatAStoreAtASecretIndexCouldHit) {
  const std::string store = "and eax, 0x18; mov byte ptr [table + rax], 1;";
  EXPECT_EQ(secret_bits_after(store + "mov rax, [table + 16]"), 0xff);
  EXPECT_EQ(secret_bits_after(store + "mov rax, [table + 32]"), 0);
}

TEST(SecretBits, OfASumCoverEveryChoiceOfTheSecret) {
  Random random(2);
  for (int trial = 0; trial < 100'000; ++trial) {
    const auto sparse = [&] { return random.next() & random.next() & random.next(); };
    const Partial a{random.next(), sparse()}, b{random.next(), sparse()};
    const auto other = [&](Partial each) { return each.value ^ (random.next() & each.secret); };
    ASSERT_EQ(((other(a) + other(b)) ^ (a.value + b.value)) & ~(a + b).secret, 0);
  }
}

// Whether `contract` tells two secrets apart in `text`, which starts with the secret in rax.
bool exposes(const char* contract, const std::string& text, uint64_t a = 0, uint64_t b = 1) {
  static Bench bench;
  load(bench, "mov rax, [secret];" + text);
  Model model(bench.machine, Contract::named(contract));
  const ContractRun first = model.run_with_taint(input_of(a)), second = model.run(input_of(b));
  EXPECT_TRUE(first.outcome.ending.finished() && second.outcome.ending.finished()) << text;
  EXPECT_EQ(second.outcome.digest, bench.run(input_of(b)).digest) << text;
  const bool differs = first.trace.digest != second.trace.digest;
  EXPECT_TRUE(!differs || !first.secret_sites.empty()) << "taint misses " << text;
  return differs;
}

const std::string kLeak = "mov bl, [table + rax];";

TEST(ObservationClause, CtShowsAddressesAndBranchesButNotValues) {
  EXPECT_TRUE(exposes("ct", kLeak));
  EXPECT_TRUE(exposes("ct", "mov [table + rax], bl"));
  EXPECT_TRUE(exposes("ct", "clflush [table + rax]"));
  EXPECT_TRUE(exposes("ct", "test eax, eax; jz exit; nop"));
  EXPECT_TRUE(exposes("ct", "mov ecx, eax; mov edi, table; rep stosb"));
  EXPECT_FALSE(exposes("ct", "mov [table], rax; test eax, eax; cmovz rbx, [table]"));
}

TEST(ObservationClause, CtShowsTheAddressOfEachElementAndTheMask) {
  if (host_level() < Isa::kV3) GTEST_SKIP() << "the host lacks AVX2";
  const std::string gather = "vpinsrd xmm1, xmm1, eax, 3; vpgatherdd ymm0, [table + ymm1], ymm2";
  EXPECT_TRUE(exposes("ct", "vpcmpeqd ymm2, ymm2, ymm2;" + gather));
  EXPECT_FALSE(exposes("ct", gather));
  const std::string mask = "shl eax, 31; vpcmpeqd xmm1, xmm1, xmm1; vpinsrd xmm1, xmm1, eax, 1;";
  EXPECT_TRUE(exposes("ct", mask + "vpmaskmovd [table], xmm1, xmm0"));
  EXPECT_FALSE(exposes("ct", mask + "vblendvps xmm0, xmm0, [table], xmm1"));
  if (host_level() < Isa::kV4) return;
  EXPECT_TRUE(exposes("ct", "kmovd k1, eax; mov edi, table; vmovdqu8 zmm0{k1}, [rdi]"));
  EXPECT_TRUE(exposes(
      "ct", "vpbroadcastd zmm1, eax; kxnorw k1, k1, k1; vpscatterdd [table + zmm1]{k1}, zmm0"));
  EXPECT_FALSE(exposes("ct", "kmovd k1, eax; vmovdqu8 zmm0{k1}, zmm1"));
}

TEST(ObservationClause, MemShowsAddressesButNotBranches) {
  EXPECT_TRUE(exposes("mem", kLeak));
  EXPECT_FALSE(exposes("mem", "test eax, eax; jz exit; nop"));
}

TEST(ObservationClause, ArchShowsLoadedValues) { EXPECT_TRUE(exposes("arch", "nop")); }

TEST(ObservationClause, CtDivShowsBothOperandsOfADivision) {
  for (const char* text : {"mov ecx, 3; div ecx", "lea ecx, [rax + 1]; mov eax, 9; div cl",
                           "inc eax; push rax; mov eax, 9; idiv qword ptr [rsp]"}) {
    EXPECT_TRUE(exposes("ct+div", text)) << text;
    EXPECT_FALSE(exposes("ct", text)) << text;
  }
}

TEST(ObservationClause, LineAndPageHideOffsetsWithinTheirUnit) {
  EXPECT_FALSE(exposes("line", kLeak, 0, 63));
  EXPECT_TRUE(exposes("line", kLeak, 63, 64));
  EXPECT_TRUE(exposes("line", "mov bx, [table + rax]", 62, 63));
  EXPECT_FALSE(exposes("page", kLeak, 0, 4095));
  EXPECT_TRUE(exposes("page", kLeak, 4095, 4096));
}

TEST(ObservationClause, LineSuspectsOnlyAnIndexThatCanLeaveItsLine) {
  for (int mask : {63, 127}) {
    Bench bench("mov rax, [secret]; and eax, " + std::to_string(mask) + "; it:" + kLeak);
    Model model(bench.machine, Contract::named("line"));
    EXPECT_EQ(model.run_with_taint(input_of(0)).secret_sites.contains(bench.at("it")), mask == 127);
  }
}

const std::string kAlwaysTaken = "cmp ebx, ebx; jz exit;";

TEST(ExecutionClause, CondAlsoTakesTheWrongSideOfABranch) {
  EXPECT_TRUE(exposes("ct-cond", kAlwaysTaken + kLeak));
  EXPECT_FALSE(exposes("ct-seq", kAlwaysTaken + kLeak));
  EXPECT_FALSE(exposes("ct-bpas", kAlwaysTaken + kLeak));
}

TEST(ExecutionClause, AWrongPathEndsAtAFence) {
  EXPECT_FALSE(exposes("ct-cond", kAlwaysTaken + "lfence;" + kLeak));
}

TEST(ExecutionClause, AWrongPathIsAsLongAsTheWindow) {
  EXPECT_TRUE(exposes("ct-cond", kAlwaysTaken + ".fill 255, 1, 0x90;" + kLeak));
  EXPECT_FALSE(exposes("ct-cond", kAlwaysTaken + ".fill 256, 1, 0x90;" + kLeak));
}

TEST(ExecutionClause, WrongPathsNestTwoDeep) {
  EXPECT_TRUE(exposes("ct-cond", kAlwaysTaken + kAlwaysTaken + kLeak));
  EXPECT_FALSE(exposes("ct-cond", kAlwaysTaken + kAlwaysTaken + kAlwaysTaken + kLeak));
}

TEST(ExecutionClause, BpasAlsoSkipsAStore) {
  const std::string text = "mov qword ptr [secret], 0; mov rax, [secret];" + kLeak;
  EXPECT_TRUE(exposes("ct-bpas", text));
  EXPECT_FALSE(exposes("ct-cond", text));
  EXPECT_TRUE(exposes("ct-cond+bpas", kAlwaysTaken + text));
}

TEST(ExecutionClause, LviAlsoReturnsTheAttackersValueFromALoad) {
  Bench bench("mov rbx, [known]; mov rax, [secret + rbx - 8];" + kLeak);
  bench.program.regions.push_back({{kSecret - kPageSize, kSecret}});
  bench.machine.load(bench.program);
  for (std::string contract : {"ct-seq", "ct-lvi"}) {
    Model model(bench.machine, Contract::named(contract));
    const auto digest = [&](uint64_t secret) {
      Input input = input_of(secret);
      input.injection = {{kKnown, kKnown + 8}, 8};
      return model.run(input).trace.digest;
    };
    EXPECT_EQ(digest(0) != digest(1), contract == "ct-lvi");
  }
}

TEST(Contract, IsNamedInEitherOrder) {
  EXPECT_EQ(Contract::named("seq-ct").name(), "ct-seq");
  EXPECT_EQ(Contract::named("ct+div").name(), "ct+div-seq");
  for (const char* name : {"", "ct-", "seq", "ct-ct", "seq-seq", "tc-seq"}) {
    EXPECT_THROW(Contract::named(name), std::invalid_argument) << name;
  }
}

TEST(Boost, KeepsExactlyThePublicAndExposedWords) {
  Bench bench("mov rbx, [table]; movzx eax, byte ptr [table + 8]; mov al, [table + 64 + rax]");
  bench.program.slots.push_back({kTable, 24, Secrecy::kFree});
  Model model(bench.machine, Contract::named("ct"));
  Random random(3);
  const Input first = random_input(bench.program, random);
  const Labels exposed = model.run_with_taint(first).exposed;
  const Input second = boost(bench.program, first, model.taint().free_words(), exposed, random);
  for (int word = 0; bool kept : {false, true, false, true, false}) {
    EXPECT_EQ(!std::memcmp(&first.bytes[8 * word], &second.bytes[8 * word], 8), kept) << word;
    ++word;
  }
}

TEST(InputInMemory, HoldsTheStartingValueOfEveryKindOfSlot) {
  Bench bench;
  Program& program = bench.program;
  program.registers.general[kRbx] = 0x1122'3344'5566'7788;
  program.registers.vector[1] = {0xaabb, 0};
  program.registers.flags = 0x43;
  program.slots = {{kFirstVector + 1, 2, Secrecy::kSecret, true},
                   {kCarryFlag, 1, Secrecy::kSecret, true},
                   {kRbx, 2, Secrecy::kSecret, true},
                   {kRsi, 1, Secrecy::kSecret, true},
                   {kTable, 1}};
  EXPECT_EQ(input_in_memory(bench.machine).bytes, (Bytes{0xbb, 0xaa, 0x43, 0x88, 0x77, 0, 0}));
}

}  // namespace
}  // namespace seqct
