#include "harness/attacker/solver.h"

#include <bitset>
#include <set>

namespace seqct {
namespace {

constexpr size_t kWord = 8, kMostWords = 4;
constexpr size_t kMostBits = 8 * kWord * kMostWords;

Bytes Input::* draws_of(Secrecy secrecy) {
  return secrecy == Secrecy::kSecret ? &Input::secret_draws : &Input::public_draws;
}

void add(std::span<uint8_t> integer, uint64_t amount) {
  uint64_t value = 0;
  std::memcpy(&value, integer.data(), integer.size());
  value += amount;
  std::memcpy(integer.data(), &value, integer.size());
}

// Modulo 2^64. Each of Newton's steps doubles the bits that are right.
uint64_t inverse_of(uint64_t odd) {
  uint64_t inverse = odd;
  for (int step = 0; step < 5; ++step) inverse *= 2 - odd * inverse;
  return inverse;
}

}  // namespace

std::vector<Field> fields_behind(Labels labels, Secrecy secrecy, const Taint& taint,
                                 const Machine& machine) {
  std::vector<Field> fields;
  const auto kind = secrecy == Secrecy::kSecret ? Fill::Kind::kSecret : Fill::Kind::kPublic;
  // The word that was loaded last is the likeliest to matter.
  for (const Taint::Word& word : taint.free_words() | std::views::reverse) {
    if (!(word.label & labels) || word.in_register) continue;
    const auto consider = [&](Bytes Input::* buffer, size_t offset, Range range) {
      const Address begin = std::max(range.begin, word.address);
      const Address end = std::min(range.end, word.address + kWord);
      if (begin < end && fields.size() < kMostWords) {
        fields.push_back({buffer, offset + (begin - range.begin), end - begin});
      }
    };
    for (size_t offset = 0; const Slot& slot : machine.program().slots) {
      if (slot.secrecy == secrecy && !slot.in_register)
        consider(&Input::bytes, offset, slot.range());
      offset += slot.size;
    }
    for (const Fill& fill : machine.fills() | std::views::reverse) {
      if (fill.kind == kind && fill.draw) consider(draws_of(secrecy), *fill.draw, fill.range);
    }
  }
  return fields;
}

Input with_draws(Input input, Secrecy secrecy, const Machine& machine) {
  input.*draws_of(secrecy) =
      secrecy == Secrecy::kSecret ? machine.secret_draws() : machine.public_draws();
  return input;
}

Solver::Solver(const Program& program, Input base, std::vector<Field> fields, int bytes,
               Measure measure)
    : program_(program),
      base_(std::move(base)),
      fields_(std::move(fields)),
      mask_(~uint64_t{0} >> (64 - 8 * bytes)),
      measure_(std::move(measure)) {
  if (!fields_.empty()) start_ = this->measure(base_);
}

std::optional<uint64_t> Solver::measure(Input& input) const {
  const Bytes wanted = input.bytes;
  keep_in_bounds(program_.slots, input.bytes);
  if (input.bytes != wanted) return std::nullopt;
  const std::optional<uint64_t> value = measure_(input);
  return value ? std::optional(*value & mask_) : std::nullopt;
}

bool Solver::meets(std::optional<uint64_t> value, Goal goal) const {
  return value && ((*value - goal.first) & mask_) < std::min(goal.count, mask_);
}

std::optional<Input> Solver::verified(Input input, Goal goal) const {
  return meets(measure(input), goal) ? std::optional(std::move(input)) : std::nullopt;
}

int64_t Solver::as_signed(uint64_t value) const {
  const int unused = std::countl_zero(mask_);
  return static_cast<int64_t>(value << unused) >> unused;
}

std::optional<Input> Solver::affine(Goal goal) {
  if (!start_) return std::nullopt;
  if (meets(start_, goal)) return base_;
  const uint64_t wanted = goal.first + (goal.count - 1) / 2 - *start_;
  for (const Field& field : fields_) {
    for (size_t skipped = 0; skipped < field.size; ++skipped) {
      Input probe = base_;
      const bool rose = (field.in(probe)[skipped] ^= 1) & 1;
      const std::optional<uint64_t> value = measure(probe);
      if (meets(value, goal)) return probe;
      if (!value || value == start_) continue;
      const int64_t slope = as_signed(rose ? *value - *start_ : *start_ - *value);
      // The division would overflow for a slope of -1, which the inverse covers.
      std::set<uint64_t> steps;
      if (slope != -1) steps.insert(as_signed(wanted) / slope);
      if (slope & 1) steps.insert(wanted * inverse_of(slope));
      for (uint64_t step : steps) {
        for (size_t width : {8, 4, 2, 1}) {
          if (skipped + width > field.size) continue;
          Input candidate = base_;
          add(field.in(candidate).subspan(skipped, width), step);
          if (meets(measure(candidate), goal)) return candidate;
        }
      }
      break;  // The later bytes are of the same integer, or are left to `by_bits`.
    }
  }
  return std::nullopt;
}

const std::vector<Solver::Probe>& Solver::probes() {
  if (probes_) return *probes_;
  probes_.emplace();
  Input probe = base_;
  for (const Field& field : fields_) {
    for (size_t bit = 0; bit < 8 * field.size; ++bit) {
      const Field byte{field.buffer, field.offset + bit / 8, 1};
      byte.in(probe)[0] ^= 1 << bit % 8;
      const std::optional<uint64_t> value = measure(probe);
      if (value && value != start_) probes_->push_back({byte, int(bit % 8), *value});
      probe = base_;
    }
  }
  return *probes_;
}

// A bit that lowers the value counts by its complement, which raises it.
Input Solver::by_sum(uint64_t wanted) {
  const auto is_on = [&](const Probe& probe) { return as_signed(probe.value - *start_) < 0; };
  const auto weight = [&](const Probe& probe) {
    return (is_on(probe) ? *start_ - probe.value : probe.value - *start_) & mask_;
  };
  std::vector<Probe> bits = probes();
  std::ranges::sort(bits, std::greater{}, weight);
  uint64_t left = wanted - *start_;
  for (const Probe& probe : bits) left += is_on(probe) * weight(probe);
  left &= mask_;
  Input input = base_;
  for (const Probe& probe : bits) {
    const bool on = weight(probe) <= left;
    left -= on * weight(probe);
    probe.byte.in(input)[0] ^= (on != is_on(probe)) << probe.bit;
  }
  return input;
}

// Gaussian elimination over GF(2).
Input Solver::by_exclusive_or(uint64_t wanted) {
  struct Row {
    uint64_t effect = 0;
    std::bitset<kMostBits> flips;
  };
  std::array<Row, 64> basis;  // By the highest bit of the effect.
  const auto reduced = [&](Row row) {
    while (row.effect && basis[std::bit_width(row.effect) - 1].effect) {
      const Row& other = basis[std::bit_width(row.effect) - 1];
      row = {row.effect ^ other.effect, row.flips ^ other.flips};
    }
    return row;
  };
  for (size_t i = 0; i < probes().size(); ++i) {
    const Row row = reduced({probes()[i].value ^ *start_, std::bitset<kMostBits>().set(i)});
    if (row.effect) basis[std::bit_width(row.effect) - 1] = row;
  }
  const Row answer = reduced({(wanted ^ *start_) & mask_});
  Input input = base_;
  for (size_t i = 0; i < probes().size(); ++i) {
    probes()[i].byte.in(input)[0] ^= answer.flips[i] << probes()[i].bit;
  }
  return input;
}

std::optional<Input> Solver::by_bits(Goal goal) {
  if (!start_ || probes().empty()) return std::nullopt;
  for (const Probe& probe : probes()) {
    if (!meets(probe.value, goal)) continue;
    Input input = base_;
    probe.byte.in(input)[0] ^= 1 << probe.bit;
    return input;
  }
  const uint64_t middle = goal.first + (goal.count - 1) / 2;
  if (auto input = verified(by_sum(middle), goal)) return input;
  return verified(by_exclusive_or(middle), goal);
}

// A byte that is only ever compared changes nothing until it is equal, so without a probe that
// shows otherwise, all of them matter.
std::vector<Field> Solver::bytes_that_matter() {
  std::vector<Field> bytes;
  for (const Field& field : fields_) {
    for (size_t offset = field.offset; offset < field.offset + field.size; ++offset) {
      const auto is_it = [&](const Probe& probe) {
        return probe.byte.buffer == field.buffer && probe.byte.offset == offset;
      };
      if (probes().empty() || std::ranges::any_of(probes(), is_it))
        bytes.push_back({field.buffer, offset, 1});
    }
  }
  return bytes;
}

std::optional<Input> Solver::by_bytes(Goal goal) {
  if (!start_) return std::nullopt;
  const auto distance = [&](uint64_t value) { return std::popcount((value ^ goal.first) & mask_); };
  Input best = base_;
  int nearest = distance(*start_);
  for (const Field& byte : bytes_that_matter()) {
    Input probe = best;
    for (int value = 0; value < 256; ++value) {
      probe.bytes = best.bytes;
      byte.in(probe)[0] = value;
      const std::optional<uint64_t> reading = measure(probe);
      if (meets(reading, goal)) return probe;
      if (reading && distance(*reading) < nearest) nearest = distance(*reading), best = probe;
    }
  }
  return std::nullopt;
}

std::vector<Input> Solver::variants() {
  std::vector<Input> inputs;
  if (!start_) return inputs;
  std::set<uint64_t> seen{*start_};
  for (const Field& byte : bytes_that_matter()) {
    for (int value = 0; value < 256; ++value) {
      Input probe = base_;
      byte.in(probe)[0] = value;
      const std::optional<uint64_t> reading = measure(probe);
      if (reading && seen.insert(*reading).second) inputs.push_back(std::move(probe));
    }
  }
  return inputs;
}

}  // namespace seqct
