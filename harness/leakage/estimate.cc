#include "harness/leakage/estimate.h"

#include <map>
#include <unordered_set>

#include "contracts/inputs.h"
#include "harness/leakage/possibilities.h"
#include "harness/leakage/reach.h"
#include "machine/linux.h"

namespace seqct::leakage {
namespace {

constexpr uint64_t kInstructionBudget = 20'000'000, kFewestCases = 8, kMostCases = 4096;
constexpr uint64_t kPublicInputs = 4;

class Sampler : public Driver {
 public:
  explicit Sampler(const Geometry& geometry) : attackers_(geometry) {}

  Outcome run(Machine& machine, const Input& input) {
    attackers_.start();
    return machine.run(input, *this);
  }
  const PerAttacker<uint64_t>& digests() const { return attackers_.digests(); }

 protected:
  void step(const Step& step) override {
    attackers_.execute({step.instruction.pc(), step.instruction.next()});
    for (const Access& access : step.accesses) {
      if (step.instruction.effect == Effect::kFlush) {
        attackers_.flush(access.address);
      } else {
        attackers_.access(access.range());
      }
    }
  }
  uint64_t timestamp() override { return digests()[kTime]; }

 private:
  Attackers attackers_;
};

// One run stands for every secret, as long as no secret steers it.
class Bounder : public Sampler {
 public:
  Bounder(Machine& machine, const Geometry& geometry)
      : Sampler(geometry),
        machine_(machine),
        geometry_(geometry),
        taint_(machine),
        possibilities_(geometry) {
    taint_.start();
  }

  PerAttacker<double> bits() const { return possibilities_.bits(); }
  const std::optional<Obstacle>& obstacle() const { return obstacle_; }
  bool reads_secret() const { return reads_secret_; }
  uint64_t marked_bits() const { return marked_bits_; }
  bool marks_public() const { return marks_public_; }

 private:
  struct Choices {
    std::vector<Choice> lines, pages;
  };

  void step(const Step& step) override {
    Sampler::step(step);
    const Instruction& instruction = step.instruction;
    if (instruction.effect == Effect::kMarkSecret) marked_bits_ += 8 * machine_.marked().size();
    marks_public_ |= instruction.effect == Effect::kMarkPublic;
    if (obstacle_) return;
    if (instruction.by_element) return give_up(instruction, "masked accesses are not followed");
    const auto reaches = reaches_of(step, machine_, taint_);
    const Exposure exposure = taint_.step(step);
    reads_secret_ |= (exposure.loaded & kSecretLabel) != 0;
    if (exposure.branch & kSecretLabel) {
      return give_up(instruction, "a secret decides a branch");
    }
    for (size_t i = 0; i < step.accesses.size(); ++i) {
      if (!reaches[i]) return give_up(instruction, "a secret address has no known range");
      follow(instruction, step.accesses[i], *reaches[i]);
    }
    if (instruction.effect == Effect::kFlush) flush_ = &instruction;
    if (varies_ && flush_) give_up(*flush_, "flushes are not followed beside secret addresses");
    if (varies_ && instruction.effect == Effect::kTimestamp) {
      give_up(instruction, "the program reads a clock that secrets have moved");
    }
  }

  void follow(const Instruction& instruction, const Access& access, const Reach& reach) {
    // Taint marks only the bytes that a store did write, and not those that it could have.
    const auto holds_it = [&](Range range) { return range.overlaps(access.range()); };
    if (access.reads && !reach.secret && std::ranges::any_of(maybe_written_, holds_it)) {
      return give_up(instruction, "it reads what a store to a secret address may have changed");
    }
    if (!reach.secret) {
      return for_each_unit(access.range(), geometry_.line_bytes, [&](Address line) {
        single_.units[0] = line;
        possibilities_.touch_line(single_);
      });
    }
    if (access.writes && std::ranges::count(maybe_written_, reach.range()) == 0) {
      maybe_written_.push_back(reach.range());
    }
    const auto [known, is_new] = choices_.try_emplace(reach);
    Choices& choices = known->second;
    if (is_new) choices = {split(reach, geometry_.line_bytes), split(reach, kPageSize)};
    for (const Choice& choice : choices.lines) {
      varies_ |= choice.bits() > 0;
      possibilities_.touch_line(choice);
    }
    for (const Choice& choice : choices.pages) {
      possibilities_.touch_page(choice);
      for (Address page : choice.units) {
        if (machine_.memory().allows({page, page + 1}, access.writes)) continue;
        return give_up(instruction, "a secret address may reach memory where it would fault");
      }
    }
  }

  // One choice for the first line or page of an access, and one for each that it can run into.
  static std::vector<Choice> split(const Reach& reach, Address unit) {
    std::vector<Choice> choices{{reach.first_units(unit)}};
    for (uint64_t extra = 1; extra <= reach.most_extra(unit); ++extra) {
      Choice next{.optional = extra > reach.fewest_extra(unit)};
      for (Address at : choices.back().units) {
        if (at + unit < reach.range().end) next.units.push_back(at + unit);
      }
      if (!next.units.empty()) choices.push_back(std::move(next));
    }
    return choices;
  }

  void give_up(const Instruction& at, std::string reason) {
    if (!obstacle_) obstacle_ = {at.pc(), machine_.disassemble_at(at.pc()), std::move(reason)};
  }

  Machine& machine_;
  const Geometry geometry_;
  Taint taint_;
  Possibilities possibilities_;
  std::map<Reach, Choices> choices_;
  Choice single_{{0}};
  std::vector<Range> maybe_written_;
  const Instruction* flush_ = nullptr;
  bool reads_secret_ = false;
  uint64_t marked_bits_ = 0;
  bool marks_public_ = false;
  bool varies_ = false;  // Whether a secret has chosen between lines.
  std::optional<Obstacle> obstacle_;
};

class Estimator {
 public:
  Estimator(const Program& program, const Request& request)
      : program_(program), request_(request), random_(request.seed), sampler_(request.cache) {
    machine_.load(program_);
  }

  Estimate run() {
    has_public_ = std::ranges::count(program_.slots, Secrecy::kPublic, &Slot::secrecy);
    Input input = input_in_memory(machine_);
    while (bound(input) && sample(input) && ++result_.public_inputs < public_inputs()) {
      input = random_input(program_, random_);
    }
    return result_;
  }

 private:
  uint64_t public_inputs() const { return has_public_ ? kPublicInputs : 1; }

  // Also fixes what `input` declassifies, since that is not leaked but given away.
  bool bound(Input& input) {
    const Outcome outcome = sampler_.run(machine_, input);
    if (!finished(outcome)) return false;
    result_.instructions = std::max(result_.instructions, outcome.instructions);
    input.declassified = machine_.declassified();
    Bounder bounder(machine_, request_.cache);
    if (!finished(bounder.run(machine_, input))) return false;
    result_.reads_secret |= bounder.reads_secret();
    has_public_ |= bounder.marks_public();
    uint64_t bits = bounder.marked_bits();
    for (const Slot& slot : program_.slots) bits += is_secret(slot) ? 8 * uint64_t{slot.size} : 0;
    result_.secret_bits = std::max(result_.secret_bits, bits);
    if (!result_.obstacle) result_.obstacle = bounder.obstacle();
    std::ranges::transform(result_.upper_bits, bounder.bits(), result_.upper_bits.begin(),
                           std::ranges::max);
    return true;
  }

  bool sample(Input input) {
    const uint64_t budget = kInstructionBudget / public_inputs(), bits = result_.secret_bits;
    uint64_t cases = request_.cases;
    if (!cases) cases = std::clamp(budget / (result_.instructions + 1), kFewestCases, kMostCases);
    // A mark takes its values from a seed, so they cannot be counted through.
    const bool exhaustive = !machine_.marked_secret() && bits < 64 && cases >= uint64_t{1} << bits;
    if (exhaustive) cases = uint64_t{1} << bits;
    result_.exhaustive = exhaustive && (result_.exhaustive || !result_.public_inputs);

    PerAttacker<std::unordered_set<uint64_t>> seen;
    for (uint64_t index = 0; index < cases; ++index) {
      exhaustive ? set_secrets(input, index) : vary_secrets(input, index);
      if (!finished(sampler_.run(machine_, input))) return false;
      result_.exhaustive &= !machine_.marked_secret();
      ++result_.cases;
      for (int each = 0; each < kAttackerCount; ++each) {
        seen[each].insert(sampler_.digests()[each]);
        result_.observations[each] = std::max(result_.observations[each], seen[each].size());
      }
    }
    return true;
  }

  static bool is_secret(const Slot& slot) { return slot.secrecy == Secrecy::kSecret; }

  void set_secrets(Input& input, uint64_t value) const {
    for_each_slot(program_.slots, input.bytes, [&](const Slot& slot, auto bytes) {
      if (!is_secret(slot)) return;
      for (uint8_t& byte : bytes) byte = std::exchange(value, value >> 8);
    });
  }

  // The program's own secrets and the extreme ones reach cases that random ones do not.
  void vary_secrets(Input& input, uint64_t index) {
    if (index == 0) return;
    if (index == 2 || index == 3) return fill_secrets(program_, index == 2 ? 0 : 0xff, input);
    input = boost(program_, input, {}, 0, random_);
  }

  bool finished(const Outcome& outcome) {
    result_.ending = outcome.ending;
    return outcome.ending.finished();
  }

  const Program& program_;
  const Request& request_;
  Random random_;
  Linux kernel_;
  Machine machine_{kernel_};
  Sampler sampler_;
  bool has_public_ = false;
  Estimate result_;
};

}  // namespace

Estimate estimate(Program program, const Request& request) {
  return Estimator(program, request).run();
}

}  // namespace seqct::leakage
