#include "harness/relational/minimize.h"

#include "contracts/inputs.h"
#include "harness/generator/listing.h"
#include "harness/relational/campaign.h"

namespace seqct {
namespace {

constexpr int kInputsThatMustFinish = 6;
constexpr size_t kMostLinesForGroups = 32;
constexpr size_t kLongestRunInGroup = 3;
// Each try at the inputs runs the whole program, and a user's may be long.
constexpr uint64_t kInstructionsForInputs = 20'000'000;

class Minimizer {
 public:
  Minimizer(Tester& tester, const Finding& finding) : tester_(tester), best_(finding) {
    tester_.load(best_.program);
    tester_.use(best_.traces);
    length_ = tester_.model().run(best_.pair.inputs[0]).outcome.instructions;
  }

  bool reproduces() { return keeps_cause(best_.pair); }

  // Delta debugging, over runs of adjacent instructions and then over scattered groups.
  void shrink_program() {
    listing_ = listing_of(best_.program);
    for (size_t before = 0; before != instructions().size();) {
      before = instructions().size();
      for (size_t run = std::bit_floor(before); run; run /= 2) {
        for (size_t end = instructions().size(); end > 0; end -= std::min(end, run)) {
          const std::vector<size_t> lines = instructions();
          try_without({lines.begin() + (end - std::min(end, run)), lines.begin() + end});
        }
      }
      if (instructions().size() == before) remove_a_group();
    }
    for (size_t line = 0; line < listing_.lines.size(); ++line) {
      Listing candidate = listing_;
      if (std::exchange(candidate.lines[line].gap, 0)) try_listing(candidate);
    }
    clear_constants(0, listing_.constants.size());
    tester_.load(best_.program);
    tester_.use(best_.traces);
  }

  void shrink_inputs() {
    const size_t size = best_.pair.inputs[0].bytes.size();
    bisect(0, size,
           [](Pair& pair, size_t i) { pair.inputs[1].bytes[i] = pair.inputs[0].bytes[i]; });
    bisect(0, size, [](Pair& pair, size_t i) {
      auto &first = pair.inputs[0].bytes[i], &second = pair.inputs[1].bytes[i];
      if (first == second) first = second = 0;
    });
  }

  Finding result() { return std::move(best_); }

 private:
  std::vector<size_t> instructions() const {
    std::vector<size_t> indices;
    for (size_t i = 0; i < listing_.lines.size(); ++i) {
      if (listing_.lines[i].size) indices.push_back(i);
    }
    return indices;
  }

  void clear_constants(size_t begin, size_t end) {
    Listing candidate = listing_;
    std::fill(candidate.constants.begin() + begin, candidate.constants.begin() + end, 0);
    if (candidate.constants == listing_.constants || try_listing(candidate) || end - begin == 1)
      return;
    clear_constants(begin, begin + (end - begin) / 2);
    clear_constants(begin + (end - begin) / 2, end);
  }

  // A call and its return, or a loop's counter and its test and branch, can only go together.
  void remove_a_group() {
    const std::vector<size_t> lines = instructions();
    if (lines.size() > kMostLinesForGroups) return;
    for (size_t run = 1; run <= kLongestRunInGroup; ++run) {
      for (size_t start = 0; start + run <= lines.size(); ++start) {
        std::vector<size_t> group(lines.begin() + start, lines.begin() + start + run);
        group.emplace_back();
        for (size_t other = 0; other < (run == 1 ? start : lines.size()); ++other) {
          group.back() = lines[other];
          if ((other < start || other >= start + run) && try_without(group)) return;
        }
      }
    }
  }

  bool try_without(const std::vector<size_t>& lines) {
    Listing candidate = listing_;
    for (size_t line : lines)
      candidate.lines[line].size = 0, candidate.lines[line].refers_to = kNoLabel;
    return try_listing(candidate);
  }

  bool try_listing(const Listing& candidate) {
    Program program = link(candidate);
    if (program.slots != best_.program.slots) return false;
    const uint64_t limit = std::exchange(program.instruction_limit, 2 * length_ + 50);
    tester_.load(program);
    if (!tester_.model().run(best_.pair.inputs[0]).outcome.ending.finished()) return false;
    const Analysis analysis = tester_.profile(best_.profile_seed);
    // Removing code moves branches, and with them the predictor's starting bias.
    Pair pair = best_.pair;
    for (auto bias : {pair.start.bias, StartState::Bias::kNotTaken, StartState::Bias::kTaken}) {
      pair.start.bias = bias;
      const Finding previous = {.cause = best_.cause, .pair = best_.pair};
      if (!keeps_cause(pair)) continue;
      if (!is_valid()) return best_.cause = previous.cause, best_.pair = previous.pair, false;
      listing_ = candidate;
      best_.program = program;
      best_.program.instruction_limit = limit;
      best_.traces = analysis.traces;
      return true;
    }
    return false;
  }

  // A gadget has to leak in its own code, not in the blank memory beyond, and to run on other
  // inputs than this pair's.
  bool is_valid() {
    const Contents& code = tester_.program().contents[0];
    if (best_.cause.pc >= code.address + code.bytes.size()) return false;
    Random random(0);
    for (int i = 0; i < kInputsThatMustFinish; ++i) {
      const Input input = random_input(tester_.program(), random);
      if (!tester_.model().run(input).outcome.ending.finished()) return false;
    }
    return true;
  }

  // If so, the pair becomes the best one.
  bool keeps_cause(const Pair& pair) {
    const Tester::Expectation expected{
        {tester_.model().run(pair.inputs[0]), tester_.model().run(pair.inputs[1])}};
    if (!expected.finished()) return false;
    Cause cause;
    if (best_.cause.kind == Cause::Kind::kNotConstantTime) {
      if (expected.equivalent()) return false;
      cause = tester_.locate(pair);
    } else {
      Tally ignored;
      if (!expected.equivalent() ||
          !tester_.compare(pair, expected, tester_.design(), ignored).differs) {
        return false;
      }
      cause = tester_.diagnose(pair);
    }
    if (root_cause_of(cause) != root_cause_of(best_.cause)) return false;
    best_.cause = std::move(cause);
    best_.pair = pair;
    return true;
  }

  // Applies `simplify` to as many of the inputs' bytes from `begin` to `end` as keep the cause.
  template <typename Simplify>
  void bisect(size_t begin, size_t end, Simplify simplify) {
    Pair pair = best_.pair;
    for (size_t i = begin; i < end; ++i) simplify(pair, i);
    const auto same = [&](int side) {
      return pair.inputs[side].bytes == best_.pair.inputs[side].bytes;
    };
    if ((same(0) && same(1)) || (spent_ += length_) > kInstructionsForInputs) return;
    if (keeps_cause(pair) || end - begin == 1) return;
    bisect(begin, begin + (end - begin) / 2, simplify);
    bisect(begin + (end - begin) / 2, end, simplify);
  }

  Tester& tester_;
  Finding best_;
  Listing listing_;
  uint64_t length_;
  uint64_t spent_ = 0;
};

}  // namespace

std::optional<Finding> minimize(Tester& tester, const Finding& finding) {
  Minimizer minimizer(tester, finding);
  if (!minimizer.reproduces()) return std::nullopt;
  if (is_in_sandbox(finding.program)) minimizer.shrink_program();
  minimizer.shrink_inputs();
  return minimizer.result();
}

}  // namespace seqct
