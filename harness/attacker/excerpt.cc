#include "harness/attacker/excerpt.h"

#include "machine/system_calls.h"

namespace seqct {
namespace {

// Code is kept this far around what ran, for listings and for the wrong paths of other cores.
constexpr Address kCodeMargin = 2 * kLineSize;

bool is_same(const Input& a, const Input& b) {
  const auto parts = [](const Input& input) {
    return std::tie(input.bytes, input.secret_seed, input.public_seed, input.secret_draws,
                    input.public_draws);
  };
  return parts(a) == parts(b);
}

bool needs_a_core(const Cause& cause) {
  using enum Cause::Kind;
  return cause.kind == kTaintOnly
             ? cause.origin != 0
             : cause.kind == kViolation || cause.kind == kStaleTrace || cause.kind == kDisagreement;
}

std::vector<Range> touched_by(Tester& tester, const Finding& finding) {
  Touches touches(tester.machine());
  const auto& [inputs, start] = finding.pair;
  for (const Input& input : std::span(inputs).first(is_same(inputs[0], inputs[1]) ? 1 : 2)) {
    tester.model().run(input);
    if (!needs_a_core(finding.cause)) continue;
    tester.run(input, start, tester.design());
    if (const Design& baseline = Design::named("baseline"); &tester.design() != &baseline)
      tester.run(input, start, baseline);
  }
  std::vector<Range> kept = touches.data();
  std::vector<Range> code = touches.code();
  code.push_back({finding.cause.pc, finding.cause.pc + 1});
  for (Range range : code) {
    kept.push_back(range);
    for (const Region& region : tester.program().regions) {
      if (!region.executable || region.writable || !region.range.overlaps(range)) continue;
      kept.push_back({std::max(region.range.begin + kCodeMargin, range.begin) - kCodeMargin,
                      std::min(region.range.end, range.end + kCodeMargin)});
    }
  }
  return merged(std::move(kept));
}

Program excerpt_of(Program whole, const std::vector<Contents>& contents, std::vector<Range> kept) {
  for (const auto& [address, bytes] : contents) {
    const Range range{address, address + bytes.size()};
    for (auto part = std::ranges::upper_bound(kept, address, {}, &Range::end);
         part != kept.end() && part->overlaps(range); ++part) {
      const Address begin = std::max(part->begin, range.begin),
                    end = std::min(part->end, range.end);
      whole.contents.push_back(
          {begin, Bytes(bytes.begin() + (begin - address), bytes.begin() + (end - address))});
    }
  }
  for (const Slot& slot : whole.slots) {
    if (!slot.in_register) kept.push_back(slot.range());
  }
  whole.kept = merged(std::move(kept));
  return whole;
}

}  // namespace

void Touches::add(Lines& lines, Range range) {
  for (Address line = line_of(range.begin); line < range.end; line += kLineSize) {
    const Address begin = std::max(range.begin, line), end = std::min(range.end, line + kLineSize);
    if (begin < end) lines[line] |= ~uint64_t{0} >> (kLineSize - (end - begin)) << (begin - line);
  }
}

void Touches::step(const Step& step) {
  const Instruction& instruction = step.instruction;
  add(code_, {instruction.pc(), instruction.next()});
  for (const Access& access : step.accesses) {
    if (!step.faults && (access.reads || access.writes)) add(data_, access.range());
  }
  if (machine_.depth()) return;
  if (instruction.is_mark() && machine_.memory().allows(machine_.marked(), true))
    add(data_, machine_.marked());
  if (instruction.effect != Effect::kSyscall) return;
  for (Range range : inputs_of_call(machine_).memory) add(data_, range);
}

std::vector<Range> Touches::ranges_of(const Lines& lines) {
  std::vector<Range> ranges;
  for (auto [line, bits] : lines) {
    while (bits) {
      const int first = std::countr_zero(bits), size = std::countr_one(bits >> first);
      ranges.push_back({line + first, line + first + size});
      bits &= bits + (uint64_t{1} << first);
    }
  }
  return merged(std::move(ranges));
}

std::vector<Program> excerpts(Tester& tester, Program program, const TraceSet& traces,
                              const std::vector<Finding>& findings) {
  std::vector<Contents> contents = std::exchange(program.contents, {});
  const Program bare = program;
  program.contents = std::move(contents);
  tester.load(std::move(program));
  tester.use(traces);
  std::vector<Program> result;
  for (const Finding& finding : findings) {
    // Taint names many instructions for one pair.
    const auto shares_runs = [&](const Finding& other) {
      return !needs_a_core(finding.cause) && other.cause.kind == finding.cause.kind &&
             !needs_a_core(other.cause) && is_same(other.pair.inputs[0], finding.pair.inputs[0]) &&
             is_same(other.pair.inputs[1], finding.pair.inputs[1]);
    };
    const size_t twin = std::ranges::find_if(findings, shares_runs) - findings.begin();
    result.push_back(twin < result.size() ? Program(result[twin])
                                          : excerpt_of(bare, tester.program().contents,
                                                       touched_by(tester, finding)));
  }
  return result;
}

}  // namespace seqct
