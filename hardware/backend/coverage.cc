#include "hardware/backend/coverage.h"

#include <utility>

namespace seqct {
namespace {

constexpr const char* kTransmitterNames[] = {"load", "store", "branch", "division", "computation"};
constexpr const char* kRegionNames[] = {"other to other", "other to crypto", "crypto to other",
                                        "crypto to crypto"};
constexpr const char* kHoldNames[] = {"a busy unit", "the MSHRs", "the design"};
constexpr const char* kDepthNames[] = {"1", "2", "3 or more"};
constexpr const char* kBranchNames[] = {"fall-through",  "conditional",   "jump",  "call",
                                        "indirect jump", "indirect call", "return"};
constexpr const char* kSteeringNames[] = {
    "predicted",         "waited",         "hint", "hit", "far hit", "miss",
    "miss and eviction", "on a wrong path"};

bool is_covered(Source source) { return static_cast<size_t>(source) <= Coverage::kSources; }

size_t transmitter_of(const Instruction& instruction) {
  return instruction.is_branch()          ? 2
         : instruction.is_variable_time() ? 3
         : instruction.stores             ? 1
         : instruction.loads              ? 0
                                          : 4;
}

}  // namespace

void Coverage::transient(Source source, const Instruction& instruction, bool began_in_crypto,
                         bool in_crypto, size_t depth, std::span<const Access> accesses) {
  if (source == Source::kSequential || !is_covered(source)) return;
  size_t point = (static_cast<size_t>(source) - 1) * kTransmitters + transmitter_of(instruction);
  point = point * kRegions + 2 * began_in_crypto + in_crypto;
  ++counts[point * kDepths + std::min(depth, kDepths) - 1];
  for (Classes left = classes_of(instruction, accesses); left; left &= left - 1) {
    ++counts[kFirstClass + std::countr_zero(left) * kSources + static_cast<size_t>(source) - 1];
  }
}

std::map<std::string, std::map<std::string, uint64_t>> Coverage::classes() const {
  std::map<std::string, std::map<std::string, uint64_t>> result;
  for (size_t point = 0; point < kSize - kFirstClass; ++point) {
    const uint64_t count = counts[kFirstClass + point];
    if (!count) continue;
    const std::string source(seqct::name_of(static_cast<Source>(point % kSources + 1)));
    result[seqct::name_of(static_cast<InstructionClass>(point / kSources))][source] = count;
  }
  return result;
}

void Coverage::steered(const Branch& branch, const Steering& steering, const BtuCounters& before,
                       const BtuCounters& after, bool transient) {
  const size_t how = steering.by == Steering::By::kPredictor ? 0
                     : steering.by != Steering::By::kTrace   ? 1
                     : transient                             ? 7
                     : after.evictions != before.evictions   ? 6
                     : after.misses != before.misses         ? 5
                     : after.hits == before.hits             ? 2
                     : is_near(branch.pc, steering.target)   ? 3
                                                             : 4;
  ++counts[kTransient + static_cast<size_t>(branch.kind) * kSteerings + how];
}

void Coverage::reached_gate(BranchKind via, Source source) {
  if (!is_covered(source)) return;
  ++counts[kTransient + kSteered + static_cast<size_t>(via) * (kSources + 1) +
           static_cast<size_t>(source)];
}

void Coverage::held(Hold hold, const Instruction& instruction, bool transient) {
  const size_t point = static_cast<size_t>(hold) * kTransmitters + transmitter_of(instruction);
  ++counts[kFirstHeld + 2 * point + transient];
}

void Coverage::parted(const Instruction& instruction) {
  ++counts[kFirstParted + transmitter_of(instruction)];
}

std::string Coverage::name_of(size_t point) {
  if (point >= kFirstClass) return {};
  const auto take = [&](size_t choices) { return std::exchange(point, point / choices) % choices; };
  if (point >= kFirstParted) {
    return std::string("a pair parts on a wrong path: ") + kTransmitterNames[point - kFirstParted];
  }
  if (point >= kFirstHeld) {
    point -= kFirstHeld;
    const size_t transient = take(2), transmitter = take(kTransmitters);
    return std::string("held by ") + kHoldNames[point] + ": " + kTransmitterNames[transmitter] +
           (transient ? ", wrong path" : ", right path");
  }
  if (point < kTransient) {
    const size_t depth = take(kDepths), region = take(kRegions), transmitter = take(kTransmitters);
    return "wrong path: " + std::string(seqct::name_of(static_cast<Source>(point + 1))) + ", " +
           kTransmitterNames[transmitter] + ", " + kRegionNames[region] + ", depth " +
           kDepthNames[depth];
  }
  if ((point -= kTransient) < kSteered) {
    const size_t how = take(kSteerings);
    const Branch branch{.kind = static_cast<BranchKind>(point)};
    if (branch.kind == BranchKind::kNone || (branch.is_direct() && how >= 3 && how <= 6)) return {};
    return std::string("crypto branch: ") + kBranchNames[point] + ", " + kSteeringNames[how];
  }
  point -= kSteered;
  const auto source = static_cast<Source>(take(kSources + 1));
  return std::string("entry to crypto code: ") + kBranchNames[point] + ", " +
         std::string(seqct::name_of(source));
}

}  // namespace seqct
