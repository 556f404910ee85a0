#include <gtest/gtest.h>

#include "hardware/traces/analysis.h"
#include "hardware/traces/kmers.h"
#include "machine/random.h"
#include "machine/testing/sample.h"

namespace seqct {
namespace {

using Targets = std::vector<Address>;
using enum BranchReport::Status;

constexpr Address kPc = 0x40'0000;

Outcomes outcomes_of(const Targets& targets) {
  Outcomes outcomes;
  for (Address target : targets) outcomes.add(target);
  return outcomes;
}

Targets repeated(const Targets& period, size_t copies) {
  Targets targets;
  while (copies--) targets.insert(targets.end(), period.begin(), period.end());
  return targets;
}

// What a branch in nested loops does. Offsets and counts lie on both sides of the format's limits.
Targets nested_loops(Random& random, int depth) {
  Targets body;
  for (int parts = random.between(1, 4); parts; --parts) {
    const Address target =
        kPc + random.pick({2, -20, 2047, 2048, -1792, -1793, -2048, -2049, 1 << 20});
    const Targets part = depth ? nested_loops(random, depth - 1)
                               : Targets(random.pick({1, 1, 1, 1, 2, 3, 255, 256, 510}), target);
    body.insert(body.end(), part.begin(), part.end());
  }
  return repeated(body, random.between(1, 3));
}

// The trace starts again at its end, so this replays it twice.
bool survives_compression(const Targets& targets) {
  const auto trace = compress(kPc, outcomes_of(targets));
  if (!trace || !trace->is_well_formed()) return false;
  for (const PatternElement& each : trace->patterns) {
    if (each.offset < -2048 || each.offset > 2047) return false;
  }
  for (const TraceElement& each : trace->elements) {
    if (each.pattern_size > 16) return false;
  }
  Cursor cursor;
  for (Address target : repeated(targets, 2)) {
    if (trace->next(kPc, cursor) != target) return false;
  }
  return true;
}

TEST(Compression, KeepsEveryOutcomeOfNestedLoops) {
  Random random(1);
  for (int trial = 0; trial < 150; ++trial) {
    ASSERT_TRUE(survives_compression(nested_loops(random, trial % 3))) << trial;
  }
}

TEST(Compression, KeepsEveryOutcomeOfAnIrregularBranch) {
  Random random(2);
  for (int trial = 0; trial < 100; ++trial) {
    Targets targets(random.between(1, 600));
    for (Address& target : targets) target = kPc + 1000 * random.below(2 + trial % 4);
    ASSERT_TRUE(survives_compression(targets)) << trial;
  }
}

TEST(Compression, SplitsCopiesBeyondTheTraceCounter) {
  for (size_t copies : {0xffff, 0x10000, 0x10001}) {
    EXPECT_TRUE(survives_compression(repeated({kPc + 2, kPc - 9}, copies))) << copies;
  }
}

TEST(Compression, GivesALoopOneElement) {
  const auto trace = compress(kPc, outcomes_of(repeated({kPc - 9, kPc - 9, kPc + 2}, 1000)));
  EXPECT_EQ(trace->patterns, (std::vector<PatternElement>{{-9, 2}, {2, 1}}));
  EXPECT_EQ(trace->elements.size(), 1);
  EXPECT_TRUE(trace->is_short());
}

TEST(Compression, RefusesMoreFarTargetsThanItCanName) {
  Targets targets;
  while (targets.size() < 256) targets.push_back(2 * kPc + targets.size());
  EXPECT_TRUE(survives_compression(targets));
  targets.push_back(3 * kPc);
  EXPECT_FALSE(compress(kPc, outcomes_of(targets)));
}

TEST(EncodedTrace, IsIllFormedIfReplayWouldLeaveItsTables) {
  EXPECT_TRUE((EncodedTrace{{{2, 1}}, {{0, 1, 1}}}.is_well_formed()));
  for (const EncodedTrace& trace : std::vector<EncodedTrace>{{{{2, 1}}, {}},
                                                             {{{2, 1}}, {{1, 1, 1}}},
                                                             {{{2, 1}}, {{0, 0, 1}}},
                                                             {{{-2048, 1}}, {{0, 1, 1}}},
                                                             {{{-2049, 1}}, {{0, 1, 1}}}}) {
    EXPECT_FALSE(trace.is_well_formed());
  }
}

bool starts_repetition_of(const Targets& targets, const Targets& period) {
  for (size_t i = 0; i < targets.size(); ++i) {
    if (targets[i] != period[i % period.size()]) return false;
  }
  return true;
}

// Of two targets, the bits of `code` below its highest.
Targets spelt(unsigned code) {
  Targets targets;
  for (; code > 1; code >>= 1) targets.push_back(code & 1);
  return targets;
}

TEST(Outcomes, RootIsTheShortestWholePeriod) {
  for (unsigned code = 2; code < 1 << 13; ++code) {
    const Targets targets = spelt(code);
    size_t length = 1;
    while (targets.size() % length ||
           !starts_repetition_of(targets, {targets.begin(), targets.begin() + length})) {
      ++length;
    }
    ASSERT_EQ(outcomes_of(targets).root().length(), length) << code;
  }
}

TEST(Outcomes, FollowAPeriodOnlyIfItsRepetitionStartsWithThem) {
  for (unsigned code = 1; code < 1 << 8; ++code) {
    for (unsigned period = 2; period < 1 << 6; ++period) {
      ASSERT_EQ(outcomes_of(spelt(code)).follows(outcomes_of(spelt(period))),
                starts_repetition_of(spelt(code), spelt(period)));
    }
  }
}

class Analysed : public testing::Test {
 protected:
  // The status of the branch at the label `it`.
  BranchReport::Status status_in(const std::string& text, const char* procedure = "taint") {
    bench_.load(text);
    analysis_ = analyse(bench_.machine, Procedure::named(procedure), 1);
    EXPECT_TRUE(analysis_.ending.finished());
    const size_t index = std::ranges::find(analysis_.branches, bench_.at("it"), &BranchReport::pc) -
                         analysis_.branches.begin();
    return analysis_.branches.at(index).status;
  }
  const Hint* hint_at(const char* label) { return analysis_.traces.find(bench_.at(label)); }

  Bench bench_;
  Analysis analysis_;
};

TEST_F(Analysed, TracesALoopWithAFixedCount) {
  ASSERT_EQ(status_in("mov ecx, 300; top: add rax, [secret]; dec ecx; it: jnz top"), kTraced);
  Cursor cursor;
  for (int i = 1; i <= 300; ++i) {
    ASSERT_EQ(hint_at("it")->trace.next(bench_.at("it"), cursor),
              bench_.at(i < 300 ? "top" : "exit"));
  }
}

TEST_F(Analysed, TracesTheRoundsInsideAStreamLoopButNotTheLoop) {
  EXPECT_EQ(status_in(R"(
    mov ebx, [known]; and ebx, 3
  block: mov ecx, 10
  round: dec ecx; it: jnz round
    dec ebx; stream: jns block)"),
            kTraced);
  EXPECT_EQ(hint_at("stream")->mark, Hint::Mark::kUntraced);
  EXPECT_TRUE(hint_at("stream")->guarded);
}

TEST_F(Analysed, DoesNotTraceACountThatABranchChose) {
  EXPECT_EQ(status_in(R"(
    mov ecx, 3; cmp dword ptr [known], 0x12345678; jne top; mov ecx, 5
  top: dec ecx; it: jnz top)"),
            kInputDependent);
}

TEST_F(Analysed, DoesNotTraceACountThatAStoreCouldOverwrite) {
  EXPECT_EQ(status_in(R"(
    mov byte ptr [table + 777], 3; mov eax, [known]; and eax, 0xfff; mov byte ptr [table + rax], 5
    mov cl, [table + 777]
  top: dec cl; it: jnz top)"),
            kInputDependent);
}

TEST_F(Analysed, WritesNothingAboutASecretBranch) {
  for (const char* procedure : {"taint", "paper"}) {
    EXPECT_EQ(status_in("cmp qword ptr [secret], 7; it: je exit; nop", procedure),
              kSecretDependent);
    const Hint* hint = hint_at("it");
    EXPECT_TRUE(!hint || (hint->mark == Hint::Mark::kUntraced && hint->profiled_targets.empty()));
  }
}

TEST_F(Analysed, GuardsARareEdgeThatThePapersProcedureTraces) {
  const std::string text = "cmp dword ptr [known], 0x12345678; it: jne exit; nop";
  EXPECT_EQ(status_in(text, "paper"), kSingleTarget);
  EXPECT_EQ(status_in(text), kInputDependent);
  EXPECT_EQ(hint_at("it")->profiled_targets, Targets{bench_.at("exit")});
}

TEST_F(Analysed, DoesNotTruncateAFarSingleTarget) {
  ASSERT_EQ(status_in("call it; back: jmp exit; .fill 4096; it: ret"), kSingleTarget);
  ASSERT_EQ(hint_at("it")->mark, Hint::Mark::kTraced);
  Cursor cursor;
  EXPECT_EQ(hint_at("it")->trace.next(bench_.at("it"), cursor), bench_.at("back"));
}

}  // namespace
}  // namespace seqct
