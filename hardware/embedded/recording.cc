#include "hardware/embedded/recording.h"

#include "machine/operands.h"

namespace seqct {
namespace {

// A longer run is not worth its memory.
constexpr size_t kLongestStory = 1 << 20;

// The first word of what a call of the Driver tells. It says how many words follow.
enum Call : uint8_t { kBranched, kDeadEnd, kEnding, kStep };
constexpr uint64_t opening(Address pc, size_t call) { return pc << 8 | call; }

template <typename Tell>
void describe(const Step& step, const Machine& machine, Tell tell) {
  const Instruction& instruction = step.instruction;
  tell(opening(instruction.pc(), kStep + step.accesses.size()));
  for (const Access& access : step.accesses) tell(access.address);
  if (instruction.by_element) tell(step.enabled);
  if (instruction.is_variable_time()) tell(operands_of(step, machine).digest);
}

// The others give the core, or get from it, more than `describe` has.
bool is_plain(Effect effect) { return effect <= Effect::kCpuid; }

}  // namespace

class Recording::Repeater final : public Driver {
 public:
  Repeater(const Recording& recording, Coverage* coverage)
      : machine_(recording.machine_),
        coverage_(coverage),
        story_(recording.story_),
        move_(recording.moves_.data()) {}

  bool told_it_all() const { return !differs_ && heard_ == story_.size(); }

 private:
  void step(const Step& step) override {
    describe(step, machine_, [&](uint64_t word) { hear(word); });
    react(&step.instruction);
  }
  void branched(const Instruction& branch, Address target) override {
    hear(kBranched), hear(target), react(&branch);
  }
  void dead_end(Address pc) override { hear(kDeadEnd), hear(pc), react(); }
  void ending() override { hear(kEnding), react(); }

  void hear(uint64_t word) { differs_ |= heard_ == story_.size() || story_[heard_++] != word; }
  void react(const Instruction* instruction = nullptr) {
    if (differs_ || move_->heard == heard_) [[unlikely]] {
      move(instruction);
    }
  }
  [[gnu::noinline]] void move(const Instruction* instruction) {
    if (differs_ && instruction && coverage_ && machine_.depth()) coverage_->parted(*instruction);
    if (differs_) return machine_.finish(Ending::Kind::kCrash);
    for (; move_->heard == heard_; ++move_) {
      move_->kind == Move::kCheckpoint ? machine_.checkpoint()
      : move_->kind == Move::kRollback ? machine_.rollback(move_->to)
                                       : machine_.jump(move_->to);
    }
  }

  Machine& machine_;
  Coverage* const coverage_;
  const std::span<const uint64_t> story_;
  const Move* move_;
  size_t heard_ = 0;
  bool differs_ = false;
};

bool Recording::start(const Input& input, const Coverage* coverage) {
  if (state_ != State::kRequested) return false;
  state_ = State::kRecording;
  story_.clear();
  moves_.clear();
  if (input.injection.faulting.size() || machine_.has_writable_code()) give_up();
  if (coverage) coverage_before_ = coverage->counts;
  return state_ == State::kRecording;
}

void Recording::step(const Step& step) {
  if (!is_plain(step.instruction.effect) || story_.size() > kLongestStory) {
    give_up();
    story_.clear();
    moves_.clear();
  }
  describe(step, machine_, [&](uint64_t word) { story_.push_back(word); });
}

void Recording::branched(Address target) { story_.push_back(kBranched), story_.push_back(target); }

void Recording::dead_end(Address pc) { story_.push_back(kDeadEnd), story_.push_back(pc); }

void Recording::ending() { story_.push_back(kEnding); }

void Recording::finish(const HardwareRun& run, const Coverage* coverage) {
  if (state_ != State::kRecording || !run.outcome.ending.finished()) return give_up();
  state_ = State::kRecorded;
  moves_.push_back({.heard = ~size_t{0}});  // Never reached, so the list needs no bounds check.
  run_ = run;
  coverage_added_.clear();
  for (size_t point = 0; coverage && point < Coverage::kSize; ++point) {
    if (const uint64_t added = coverage->counts[point] - coverage_before_[point]) {
      coverage_added_.emplace_back(point, added);
    }
  }
}

std::optional<HardwareRun> Recording::repeat(const Input& input, Coverage* coverage) {
  if (state_ != State::kRecorded || input.injection.faulting.size()) return std::nullopt;
  Repeater repeater(*this, coverage);
  const Outcome outcome = machine_.run(input, repeater);
  if (!repeater.told_it_all() || !outcome.ending.finished()) return std::nullopt;
  for (const auto& [point, added] : coverage_added_) coverage->counts[point] += added;
  HardwareRun run = run_;
  run.outcome = outcome;
  return run;
}

}  // namespace seqct
