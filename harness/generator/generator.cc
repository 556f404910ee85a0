#include "harness/generator/generator.h"

#include <utility>

#include "harness/generator/computation.h"
#include "harness/generator/forms.h"
#include "harness/generator/operands.h"

namespace seqct {
namespace {

// Code pointers and loop counts have registers of their own, which hold only what the contract has
// already exposed.
constexpr Gpr kTarget = kR8, kOtherTarget = kR9;
constexpr Gpr kCounters[] = {kR10, kR11, kR12, kR13};

// About 70 instructions of such a program run.
constexpr int kFewestRandomGenes = 9, kMostRandomGenes = 24;
constexpr int kDeepestNesting = 4;
constexpr int kMostIterations = 12;  // Of any one statement.
constexpr int kFarGap = 2100;        // Beyond the reach of a 12-bit offset.
constexpr int kMostGaps = 3;
// A program that starts in crypto code has secrets in its registers too. It ends in other code.
constexpr int kPercentCryptoEntries = 40;
constexpr size_t kGenesAfterCrypto = 4;

// The programs with the instructions of x86-64-v3, and of x86-64-v4.
constexpr int kPercentV3 = 10, kPercentV4 = 20;

// One program in this many has more traced branches than the BTU has entries.
constexpr int kBranchyShare = 16;
bool is_branchy(uint64_t shape) { return shape % kBranchyShare == 0; }

class Generator {
 public:
  Generator(const Genome& genome, const Features& features)
      : genes_(std::span(genome.genes).first(std::min(genome.genes.size(), Genome::kMostGenes))),
        branchy_(is_branchy(genome.shape) && features.v1) {
    w_.random = Random(genome.shape);
    choose_constructs(features);
    choose_emphasis();
    choose_constants();
    choose_level(Random(~genome.shape));
  }

  Listing run() {
    const bool starts_in_crypto = !w_.features.redirect || random().percent(kPercentCryptoEntries);
    w_.crypto = starts_in_crypto;
    bind(listing_.entry = new_label());
    if (branchy_) {
      in_crypto_code([&] { repeat(3, [&] { many_branches(); }); });
    }
    // Cassandra predicts only non-crypto branches, so a program that may have one gets one.
    if (w_.features.redirect) {
      const size_t left_for_other_code = starts_in_crypto ? kGenesAfterCrypto : genes_.size();
      while (genes_.size() > left_for_other_code) statement();
      if (std::exchange(w_.crypto, false)) clear_data_registers();
      predicted_construct();
    }
    while (!genes_.empty()) statement();
    w_.emit(M(RET));
    finish_function();
    return std::move(listing_);
  }

 private:
  struct Function {
    Label label;
    bool crypto;
    bool exported;  // Clears the data registers before it returns.
    RegisterSet counters;
    int iterations;
  };

  Random& random() { return w_.random; }
  Label new_label() { return labels_++; }
  void bind(Label label) { w_.add({.defines = label}); }
  void branch(ZydisMnemonic mnemonic, Label label) { w_.add(encode_branch(mnemonic, label)); }

  // Leaving constructs out of some programs makes the others denser (swarm testing).
  void choose_constructs(const Features& allowed) {
    Features& features = w_.features = allowed;
    const int enabled = allowed.v1 + allowed.v2 + allowed.rsb + allowed.v4 + allowed.redirect;
    if (enabled > 1) {
      features.redirect &= random().percent(90);
      for (bool* feature : {&features.v2, &features.rsb, &features.v4}) {
        *feature &= random().percent(70);
      }
    }
    // Something has to mispredict in non-crypto code.
    if (enabled == 1 && allowed.redirect) features.v1 = features.v2 = features.rsb = true;
    // Interference needs a wrong path to come from.
    features.v1 |= !enabled && allowed.interference;
    percent_input_dependent_ = branchy_ ? 0 : random().pick({0, 0, 10, 25, 50});
  }

  void choose_emphasis() {
    const auto emphasis = [&](Family family) -> int& {
      return w_.emphasis[static_cast<size_t>(family)];
    };
    for (int& each : w_.emphasis) each = random().pick({0, 0, 1, 1, 1, 4});
    emphasis(Family::kInteger) = 1;
    emphasis(Family::kPressure) *= w_.features.interference;
    emphasis(Family::kVariableTime) = w_.features.variable_time * random().pick({1, 1, 4});
    w_.percent_crossing = random().pick({0, 5, 10, 40});
    w_.percent_late = random().pick({0, 0, 10, 30});
    for (Address& offset : w_.hot_offsets) offset = random().next() & ~7;
  }

  // It has its own source of chance, and so changes nothing in a program that stays with SSE2.
  void choose_level(Random chance) {
    const int roll = chance.between(0, 99);
    const Isa wanted = roll < kPercentV4                ? Isa::kV4
                       : roll < kPercentV4 + kPercentV3 ? Isa::kV3
                                                        : Isa::kV1;
    w_.level = std::min(wanted, Processor::named(w_.features.cpu).runs);
    if (w_.level < Isa::kV3) return;
    listing_.beyond_sse2 = true;
    w_.emphasis[static_cast<size_t>(Family::kVector)] = chance.pick({1, 2, 2, 4});
  }

  void choose_constants() {
    using namespace sandbox;
    // Without its sign and the top bit of its exponent, a float or a double is below 2.
    constexpr uint32_t kLane = 0x3fff'ffff;
    constexpr uint32_t kMask[] = {kLane, kLane, kLane, kLane};
    listing_.constants.resize(kConstants.size());
    const std::span<uint8_t> constants = listing_.constants;
    random().fill(constants.first(kFiniteMask - kConstants.begin));
    std::memcpy(&constants[kFiniteMask - kConstants.begin], kMask, sizeof kMask);
  }

  // A kind of statement, and its weights in crypto code and in other code.
  struct Construct {
    void (Generator::*write)();
    int in_crypto, in_other;
    bool Features::* needs = nullptr;  // Only the constructs that can mispredict have this.
  };

  void write_construct(bool only_predicted) {
    static constexpr Construct kConstructs[] = {
        {&Generator::computation, 335, 185},
        {&Generator::call, 25, 60},
        {&Generator::inline_crypto_code, 0, 50},
        {&Generator::choice, 62, 97, &Features::v1},
        {&Generator::choice_by_mode, 8, 13, &Features::v1},
        {&Generator::loop, 30, 20, &Features::v1},
        {&Generator::indirect_jump, 12, 24, &Features::v2},
        {&Generator::indirect_call, 8, 16, &Features::v2},
        {&Generator::unmatched_return, 20, 35, &Features::rsb},
    };
    const Construct& construct = pick_weighted(random(), kConstructs, [&](const Construct& each) {
      const bool allowed = each.needs ? w_.features.*each.needs : !only_predicted;
      return !allowed ? 0 : w_.crypto ? each.in_crypto : each.in_other;
    });
    ++nesting_;
    (this->*construct.write)();
    --nesting_;
  }

  void predicted_construct() {
    if (w_.features.v1 || w_.features.v2 || w_.features.rsb) write_construct(true);
  }

  void computation() { write_computation(w_); }

  void statement() {
    if (genes_.empty()) return;
    const Random outer = std::exchange(w_.random, Random(genes_.front()));
    genes_ = genes_.subspan(1);
    nesting_ == kDeepestNesting ? computation() : write_construct(false);
    w_.random = outer;
  }

  void block(int fewest, int most) {
    // A branch over nothing would have nothing to leak.
    if (genes_.empty() && fewest) return computation();
    for (int count = random().between(fewest, most); count; --count) statement();
  }

  void clear_data_registers() {
    for (Gpr data : sandbox::kDataRegisters) w_.emit(M(XOR), {reg(data, 4), reg(data, 4)});
  }

  // Control falls into the body and out of it.
  template <typename Body>
  void in_crypto_code(Body body) {
    const bool was_crypto = std::exchange(w_.crypto, true);
    body();
    if (!was_crypto) clear_data_registers();
    w_.crypto = was_crypto;
  }

  // As when a crypto function is inlined, or is reached by a tail call.
  void inline_crypto_code() {
    const Label start = new_label(), end = new_label();
    const bool jumps = random().percent(35);
    if (jumps) {
      if (w_.features.v1 && random().percent(60)) branch(condition().jump, end);
      branch(M(JMP), start);
    }
    bind(start);
    in_crypto_code([&] { block(2, 5); });
    bind(end);
  }

  // Most conditions come from constants and loop counts, as in real crypto code. Loading the
  // constant makes them slow enough to mispredict.
  Condition condition() {
    if (random().percent(w_.crypto ? percent_input_dependent_ : percent_input_dependent_ / 2)) {
      return write_comparison(w_);
    }
    const Address address =
        sandbox::kConstants.begin + random().below(sandbox::kConstants.size() / 2);
    const bool counted = w_.counter && (branchy_ || random().percent(60));
    w_.emit(M(CMP),
            {mem(1, address, counted ? w_.counter : std::nullopt), imm(random().between(-64, 63))});
    return random_condition(w_);
  }

  void choice() {
    const Label otherwise = new_label();
    branch(condition().jump, otherwise);
    block(1, 4);
    if (random().percent(70)) return bind(otherwise);
    const Label end = new_label();
    branch(M(JMP), end);
    bind(otherwise);
    block(1, 3);
    bind(end);
  }

  // One branch picks a constant and another tests it, so no data flows from the first to the
  // second.
  void choice_by_mode() {
    const Label otherwise = new_label(), chosen = new_label(), end = new_label();
    branch((random().percent(40) ? write_rare_comparison(w_) : write_comparison(w_)).jump,
           otherwise);
    w_.emit(M(MOV), {reg(kTarget, 4), imm(random().between(0, 127))});
    branch(M(JMP), chosen);
    bind(otherwise);
    w_.emit(M(MOV), {reg(kTarget, 4), imm(random().between(128, 255))});
    bind(chosen);
    w_.emit(M(CMP), {mem(1, sandbox::kConstants.begin, kTarget), imm(random().between(-64, 63))});
    branch(random_condition(w_).jump, end);
    block(1, 4);
    bind(end);
  }

  void many_branches() {
    for (int count = random().between(20, 28); count; --count) {
      const Label skip = new_label();
      const Address address = sandbox::kConstants.begin + 4 * count;
      listing_.constants[4 * count + random().between(1, 3)] = 0;
      w_.emit(M(CMP), {mem(1, address, w_.counter), imm(0)});
      branch(random().pick({M(JZ), M(JNZ)}), skip);
      if (random().percent(40)) block(1, 1);
      bind(skip);
    }
  }

  std::optional<Gpr> free_counter() const {
    for (Gpr counter : kCounters) {
      if (!(live_counters_ & set_of(counter))) return counter;
    }
    return std::nullopt;
  }

  // Runs `body` with a counter that goes from `count` down to 1.
  template <typename Body>
  void repeat(int count, Body body, bool input_dependent = false) {
    counting(count, [&](Gpr counter) {
      if (input_dependent) {
        w_.emit(M(MOV), {reg(counter, 4), reg(source(w_), 4)});
        w_.emit(M(AND), {reg(counter, 4), imm(1)});
        w_.emit(M(ADD), {reg(counter, 4), imm(count - 1)});
      } else {
        w_.emit(M(MOV), {reg(counter, 4), imm(count)});
      }
      const Label top = new_label();
      bind(top);
      const std::optional<Gpr> outer = std::exchange(w_.counter, counter);
      const int outer_count = std::exchange(w_.count, count);
      body();
      w_.counter = outer;
      w_.count = outer_count;
      w_.emit(M(DEC), {reg(counter, 4)});
      // A bound in memory lets fetch run many iterations ahead of the test.
      if (random().percent(count > 8 ? 90 : 50))
        w_.emit(M(CMP), {reg(counter, 4), mem(4, sandbox::kZeroWord)});
      branch(M(JNZ), top);
    });
  }

  // Lends `body` a counter, if one is free and `count` more iterations are affordable.
  template <typename Body>
  void counting(int count, Body body) {
    const std::optional<Gpr> counter = free_counter();
    if (!counter || (iterations_ > 1 && iterations_ * count > kMostIterations)) {
      return write_computation(w_);
    }
    const int outer = std::exchange(iterations_, iterations_ * count);
    most_iterations_ = std::max(most_iterations_, iterations_);
    live_counters_ |= set_of(*counter);
    used_counters_ |= set_of(*counter);
    body(*counter);
    live_counters_ &= ~set_of(*counter);
    iterations_ = outer;
  }

  void loop() {
    // Now and then a count that overflows the eight bits of a repetition.
    if (iterations_ == 1 && random().below(100) == 0) {
      repeat(random().between(257, 260), [&] { write_form(w_, Purpose::kLoad); });
      return write_use(w_);
    }
    const int count = random().pick({2, 2, 3, 3, 4, 6});
    repeat(count, [&] { block(1, 4); }, random().percent(percent_input_dependent_ / 2));
    if (random().percent(40)) write_use(w_);
  }

  void choose_target(Label first, Label second) {
    const Condition chosen = condition();
    w_.add(encode_address_of(kTarget, first));
    w_.add(encode_address_of(kOtherTarget, second));
    w_.emit(chosen.move, {reg(kTarget), reg(kOtherTarget)});
  }

  void indirect_jump() {
    const Label first = new_label(), second = new_label();
    choose_target(first, second);
    w_.emit(M(JMP), {reg(kTarget)});
    block(0, 2);  // Only a wrong path gets here.
    bind(first);
    block(1, 3);
    bind(second);
  }

  void indirect_call() {
    const Label first = callee(w_.crypto || random().percent(60));
    const Label second = callee(w_.crypto || random().percent(30));
    choose_target(first, second);
    w_.emit(M(CALL), {reg(kTarget)});
  }

  void call() {
    const bool calls_back = w_.crypto && w_.features.redirect && random().percent(25);
    const Label target = callee(w_.crypto ? !calls_back : random().percent(70));
    if (calls_back) clear_data_registers();
    branch(M(CALL), target);
  }

  Label callee(bool crypto) {
    const bool exported = crypto && !w_.crypto;
    if (!functions_.empty() && random().percent(50)) {
      const Function old = random().pick(functions_);
      if (old.crypto == crypto && old.exported >= exported && !(old.counters & live_counters_) &&
          old.iterations * iterations_ <= kMostIterations) {
        used_counters_ |= old.counters;
        most_iterations_ = std::max(most_iterations_, old.iterations * iterations_);
        return old.label;
      }
    }
    const RegisterSet outer_counters = std::exchange(used_counters_, 0);
    const int outer_iterations = std::exchange(most_iterations_, iterations_);
    const Label label = function(crypto, [&](Label) {
      block(2, 6);
      if (exported) clear_data_registers();
    });
    functions_.push_back({label, crypto, exported, used_counters_, most_iterations_ / iterations_});
    used_counters_ |= outer_counters;
    most_iterations_ = std::max(most_iterations_, outer_iterations);
    return label;
  }

  template <typename Body>
  Label function(bool crypto, Body body) {
    std::vector<Line> caller = std::exchange(w_.lines, {});
    const bool was_crypto = std::exchange(w_.crypto, crypto);
    const std::optional<Gpr> counter = std::exchange(w_.counter, std::nullopt);
    const Label label = new_label();
    bind(label);
    body(label);
    w_.emit(M(RET));
    finish_function();
    w_.lines = std::move(caller);
    w_.crypto = was_crypto;
    w_.counter = counter;
    return label;
  }

  void finish_function() {
    if (gaps_ < kMostGaps && random().percent(8)) w_.lines.front().gap = kFarGap, ++gaps_;
    listing_.lines.insert(listing_.lines.end(), w_.lines.begin(), w_.lines.end());
  }

  // Each form leaves the RSB with an address that no return goes to.
  void unmatched_return() {
    const int form = random().between(0, 19);
    if (form == 0 && iterations_ == 1) return deep_recursion();
    const Label resume = new_label();
    if (form < 6) {
      branch(M(CALL), resume);
      block(1, 3);
      bind(resume);
      return w_.emit(M(ADD), {reg(kRsp), imm(8)});
    }
    branch(M(CALL), function(w_.crypto, [&](Label) {
             block(0, 2);
             const Condition stays = condition();
             w_.add(encode_address_of(kTarget, resume));
             w_.emit(stays.move, {reg(kTarget), mem(8, 0, kRsp)});
             w_.emit(M(MOV), {mem(8, 0, kRsp), reg(kTarget)});
           }));
    block(1, 3);
    bind(resume);
  }

  void deep_recursion() {
    const int depth = random().between(17, 19);
    counting(depth, [&](Gpr counter) {
      w_.emit(M(MOV), {reg(counter, 4), imm(depth)});
      branch(M(CALL), function(w_.crypto, [&](Label self) {
               const Label bottom = new_label();
               w_.emit(M(DEC), {reg(counter, 4)});
               branch(M(JZ), bottom);
               branch(M(CALL), self);
               write_computation(w_);
               bind(bottom);
             }));
    });
  }

  Writer w_;
  Listing listing_;
  std::span<const uint64_t> genes_;
  const bool branchy_;
  int percent_input_dependent_;
  std::vector<Function> functions_;
  Label labels_ = 0;
  int nesting_ = 0;
  int gaps_ = 0;
  int iterations_ = 1;  // How often the current statement runs.
  RegisterSet live_counters_ = 0;
  // What the function being written needs from its callers.
  RegisterSet used_counters_ = 0;
  int most_iterations_ = 1;
};

}  // namespace

Genome Genome::random(Random& random) {
  Genome genome{random.next()};
  genome.genes.resize(random.between(kFewestRandomGenes, kMostRandomGenes));
  for (uint64_t& gene : genome.genes) gene = random.next();
  return genome;
}

Listing generate(const Genome& genome, const Features& features) {
  return Generator(genome, features).run();
}

}  // namespace seqct
