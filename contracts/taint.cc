#include "contracts/taint.h"

#include <numeric>
#include <utility>

#include "machine/stub.h"
#include "machine/system_calls.h"

namespace seqct {
namespace {

constexpr int kFirstFreeBit = 11;

// The bits of MXCSR's first byte that record exceptions.
constexpr Labels kExceptionFlags = 0x3f;

uint64_t secret_bits_in(const Labels* bytes, int size) {
  uint64_t bits = 0;
  with_size(size, [&](auto count) {
    for (size_t i = 0; i < count; ++i) bits |= (bytes[i] & kSecretLabel) << 8 * i;
  });
  return bits;
}

}  // namespace

Labels Taint::label_of(Secrecy secrecy) const {
  if (!sources_.inputs) return 0;
  if (secrecy == Secrecy::kFree) return kUnassigned;
  return (secrecy == Secrecy::kSecret ? kSecretLabel : kPublicLabel) |
         (secrecy == sources_.by_word ? kUnassigned : 0);
}

void Taint::start(Sources sources) {
  sources_ = sources;
  fills_taken_ = 0;
  registers_.reset();
  thread_ = machine_.thread();
  other_threads_.clear();
  line_index_.clear();
  lines_.clear();
  forget_recent();
  free_words_.clear();
  doubts_ = 0;
  doubted_.clear();
  checkpoints_.clear();
  saved_.clear();
  for (const Slot& slot : machine_.program().slots) {
    if (!slot.in_register) continue;
    Labels label = label_of(slot.secrecy);
    if (label & kUnassigned) label = (label & ~kUnassigned) | new_free_label(slot.address, true);
    for_each_register(registers_of(slot), [&](int reg) {
      std::fill_n(registers_.change(reg), std::min<int>(RegisterLabels::size_of(reg), kXmmSize),
                  label);
    });
  }
}

Labels Taint::new_free_label(Address address, bool in_register) {
  const Labels label = Labels{1} << (kFirstFreeBit + free_words_.size() % (64 - kFirstFreeBit));
  return free_words_.emplace_back(Word{address, in_register, label}).label;
}

Taint::Line& Taint::look_up(Address address) {
  const auto [entry, is_new] = line_index_.try_emplace(address / kLineSize, lines_.size());
  const Range range{line_of(address), line_of(address) + kLineSize};
  if (is_new) {
    Line& fresh = lines_.emplace_back();
    for (const Slot& slot : machine_.program().slots) {
      if (slot.in_register || !slot.range().overlaps(range)) continue;
      std::fill(fresh.bytes.begin() + (std::max(slot.address, range.begin) - range.begin),
                fresh.bytes.begin() + (std::min(slot.range().end, range.end) - range.begin),
                label_of(slot.secrecy));
    }
  }
  recent_[entry->first % recent_.size()] = {entry->first, entry->second};
  Line& found = lines_[entry->second];
  if (std::exchange(found.doubts, doubts_) != doubts_ && machine_.memory().allows(range, true)) {
    for (Labels& labels : found.bytes) labels |= kDoubtLabel;
  }
  return found;
}

// Calls `visit(address, the labels of its line)`.
template <typename Visit>
void Taint::for_each_byte(Range range, Visit visit) {
  while (range.begin < range.end) {
    auto& bytes = line(range.begin).bytes;
    const Address end = std::min(range.end, line_of(range.begin) + kLineSize);
    for (; range.begin < end; ++range.begin) visit(range.begin, &bytes[range.begin % kLineSize]);
  }
}

Labels Taint::all_of(RegisterSet set) const {
  Labels labels = 0;
  for_each_register(set, [&](int reg) {
    labels |= reg < kFirstVector ? joined_labels(std::span(registers_[reg], 8))
                                 : joined_labels(registers_.whole(reg));
  });
  return labels;
}

Labels Taint::all_of(Range range) {
  Labels labels = 0;
  for_each_byte(range, [&](Address, Labels* byte) { labels |= *byte & ~kUnassigned; });
  return joined_labels(&labels, 1);
}

Partial Taint::partial(Slice slice) const {
  if (slice.reg == kNoRegister) return {};
  return {low_bytes(machine_.read(Gpr{slice.reg}) >> 8 * slice.offset, slice.size),
          secret_bits_in(&registers_[slice.reg][slice.offset], slice.size)};
}

uint64_t Taint::secret_bits_of(const MemoryOperand& operand) const {
  if (operand.bit_index != kNoRegister) return ~uint64_t{0};
  const bool doubles = operand.base == operand.index && operand.scale == 1;
  const Address segment = operand.thread_local_base ? machine_.thread_base() : 0;
  return (partial({doubles ? uint8_t{kNoRegister} : operand.base, 0, 8}) +
          Partial{operand.displacement + segment} +
          partial({operand.index, 0, 8}) * (doubles ? 2 : operand.scale))
      .secret;
}

// If its operation is one that secret_bits.h follows. Its value is 0, or what sets the zero flag.
std::optional<Partial> Taint::result_of(const Step& step, const Value& loaded) const {
  const Instruction& instruction = step.instruction;
  if (instruction.operation == Operation::kOther || instruction.operation == Operation::kCompare)
    return std::nullopt;
  if (instruction.operation == Operation::kAddress)
    return Partial{0, secret_bits_of(instruction.address)};
  SmallList<Partial, 3> operands;
  int size = 0;
  if (instruction.loads) {
    size = step.accesses[0].size;
    operands.push_back({machine_.memory().read_word(step.accesses[0].address, size),
                        secret_bits_in(loaded.data(), size)});
  }
  for (Slice slice : instruction.sources) {
    if (operands.empty()) size = slice.size;
    operands.push_back(partial(slice));
  }
  if (instruction.operation == Operation::kLowestSetBit) {
    // String functions search words that reach beyond the string, perhaps into a secret.
    const Partial word = instruction.loads ? operands[0] : operands[operands.size() - 1];
    const bool found = std::countr_zero(word.lowest()) < std::countr_zero(word.secret);
    return found ? std::optional(Partial{word.lowest()}) : std::nullopt;
  }
  operands.push_back({instruction.immediate});
  return partial_result(
      instruction.operation, operands[0], operands[1], size,
      instruction.sources.size() == 2 && instruction.sources[0].reg == instruction.sources[1].reg);
}

void Taint::load(const Step& step, const Access& access, std::span<Labels> value) {
  const auto holds_it = [&](Range range) { return range.overlaps(access.range()); };
  const bool doubted = !step.instruction.uses_stack && std::ranges::any_of(doubted_, holds_it);
  if (!doubted && access.size <= value.size() &&
      line_of(access.address) == line_of(access.range().end - 1)) {
    const Labels* bytes = &labels_at(access.address);
    if (!(joined_labels(bytes, access.size) & kUnassigned))
      return add_labels(value.data(), bytes, access.size);
  }
  size_t next = 0;
  for_each_byte(access.range(), [&](Address address, Labels* labels) {
    if (*labels & kUnassigned) {
      const Labels label = new_free_label(address & ~7, false);
      for (Labels& byte : std::span(labels - address % 8, 8)) {
        if (byte & kUnassigned) byte = (byte & ~kUnassigned) | label;
      }
    }
    value[next] |= *labels | (doubted ? kDoubtLabel : 0);
    if (++next == value.size()) next = 0;
  });
}

void Taint::save(Range range) {
  last_store_.clear();
  for_each_byte(
      range, [&](Address address, Labels* labels) { last_store_.push_back({address, *labels}); });
  if (!checkpoints_.empty()) saved_.insert(saved_.end(), last_store_.begin(), last_store_.end());
}

void Taint::store(Range range, std::span<const Labels> value, Labels extra) {
  if (sources_.skips_stores || !checkpoints_.empty()) save(range);
  if (range.size() <= value.size() && line_of(range.begin) == line_of(range.end - 1)) {
    Labels* bytes = &labels_at(range.begin);
    return with_size(range.size(), [&](auto size) {
      for (size_t i = 0; i < size; ++i) bytes[i] = value[i] | extra;
    });
  }
  size_t next = 0;
  for_each_byte(range, [&](Address, Labels* labels) {
    *labels = value[next] | extra;
    if (++next == value.size()) next = 0;
  });
}

void Taint::assign(const Instruction& instruction, Slice slice, const Value& value, Labels extra) {
  Labels* target = registers_.change(slice.reg);
  // The slice of a general register is exact. A vector's covers the bytes that it keeps too.
  const bool keeps = (instruction.merges & set_of(slice.reg)) &&
                     (slice.reg >= kFirstVector || instruction.repeats);
  const Labels kept = keeps ? ~Labels{0} : 0;
  with_size(slice.size, [&](auto size) {
    Labels* __restrict bytes = target + slice.offset;
    for (size_t i = 0; i < size; ++i) bytes[i] = (bytes[i] & kept) | value[i] | extra;
  });
  if (slice.size == 4 && !keeps) std::fill_n(target + 4, 4, 0);
}

void Taint::swap(const Step& step, Labels address) {
  const Instruction& instruction = step.instruction;
  const auto value_of = [&](Slice slice) {
    Value value{};
    std::ranges::copy(labels_of(slice), value.begin());
    return value;
  };
  const Value first = value_of(instruction.destinations[0]);
  Value second{};
  if (step.accesses.empty()) {
    second = value_of(instruction.destinations[1]);
    assign(instruction, instruction.destinations[1], first, 0);
  } else {
    load(step, step.accesses[0], second);
    store(step.accesses[0].range(), first, address);
  }
  assign(instruction, instruction.destinations[0], second, address);
}

void Taint::move_state_image(const Step& step, Labels address) {
  constexpr Address kFirstVectorOffset = 160, kVectorSize = 16;
  const Access& image = step.accesses[0];
  const auto move = [&](Address offset, uint16_t size, std::span<Labels> value) {
    const Access part{image.address + offset, size};
    if (image.writes) return store(part.range(), value, address);
    std::ranges::fill(value, address);
    load(step, part, value);
  };
  Value other;
  constexpr RegisterSet kState = set_of(kOtherState) | set_of(kFloatStatus) | set_of(kFloatControl);
  other.fill(all_of(kState));
  // A save leaves the padding between the x87 registers as it was.
  if (image.writes) load(step, {image.address, kFirstVectorOffset}, other);
  move(0, kFirstVectorOffset, other);
  if (image.reads)
    for_each_register(kState, [&](int reg) { registers_.change(reg)[0] = joined_labels(other); });
  for (int i = 0; i < 16; ++i) {
    move(kFirstVectorOffset + i * kVectorSize, kVectorSize,
         {registers_.change(kFirstVector + i), kVectorSize});
  }
}

// Whether a byte keeps its value depends on the address, for every byte that the store could hit.
// An address that can leave its page is a finding under every contract, and needs no following.
void Taint::spread_store(const Access& access, uint64_t secret_bits, Labels labels) {
  if (secret_bits >= kPageSize) return;
  const Address lowest = access.address & ~secret_bits;
  for (uint64_t bits = secret_bits;; bits = (bits - 1) & secret_bits) {
    for_each_byte({lowest + bits, lowest + bits + access.size}, [&](Address address, Labels* byte) {
      if (!checkpoints_.empty()) saved_.push_back({address, *byte});
      *byte |= labels;
    });
    if (!bits) return;
  }
}

// Code that sets a mode reads the register, changes a bit and writes it back. The exceptions that
// it carries along must not make the mode, and so all later arithmetic, look secret.
void Taint::move_mxcsr(const Step& step, Labels address) {
  Labels &status = *registers_.change(kFloatStatus), &control = *registers_.change(kFloatControl);
  const Access& access = step.accesses[0];
  if (access.writes) {
    return store(
        access.range(),
        Value{(status & ~(kSecretLabel - kExceptionFlags)) | control, control, control, control},
        address);
  }
  Value value{};
  load(step, access, value);
  status = joined_labels(std::array{value[0], address});
  control =
      joined_labels(std::array{value[0] & ~kExceptionFlags, value[1], value[2], value[3], address});
  // Unicorn lets the flush-to-zero bit act on the x87 too.
  *registers_.change(kOtherState) |= control;
}

// `free` looks for a double free by comparing a word of the block with a key that nobody knows.
bool Taint::compares_with_runtime_key(const Step& step) const {
  const auto is_key = [&](Slice slice) {
    return slice.size == 8 && machine_.read(Gpr{slice.reg}) == kRuntimeKey;
  };
  return step.instruction.operation == Operation::kCompare &&
         (std::ranges::any_of(step.instruction.sources, is_key) ||
          (step.instruction.loads && step.accesses[0].size == 8 &&
           machine_.memory().read_word(step.accesses[0].address, 8) == kRuntimeKey));
}

void Taint::call_kernel(Exposure& exposure) {
  const CallInputs inputs = inputs_of_call(machine_);
  Labels labels = all_of(inputs.registers);
  for (Range range : inputs.memory) labels |= all_of(range);
  exposure.computed = labels = joined_labels(std::array{labels});
  std::fill_n(registers_.change(kRax), 8, labels);
  registers_.clear(kRcx);
  registers_.clear(kR11);
}

// With what the kernel and the marks have done.
void Taint::catch_up() {
  if (thread_ != machine_.thread()) {
    other_threads_[thread_] = registers_;
    registers_ = other_threads_[thread_ = machine_.thread()];
  }
  for (const Fill& fill : std::span(machine_.fills()).subspan(fills_taken_)) {
    const bool secret = fill.kind == Fill::Kind::kSecret;
    label(fill.range, fill.is_random && sources_.randomness ? kSecretLabel
                      : fill.kind == Fill::Kind::kConstant
                          ? 0
                          : label_of(secret ? Secrecy::kSecret : Secrecy::kPublic));
  }
  fills_taken_ = machine_.fills().size();
}

void Taint::label(Range range, Labels labels) {
  for_each_byte(range, [&](Address, Labels* byte) { *byte = labels; });
}

void Taint::replace(Address address, Labels labels) {
  const Labels old = std::exchange(labels_at(address), labels);
  if (!checkpoints_.empty()) saved_.push_back({address, old});
}

[[gnu::flatten]] Exposure Taint::step_in_general(const Step& step) {
  const Instruction& instruction = step.instruction;
  if (fills_taken_ < machine_.fills().size() || thread_ != machine_.thread()) catch_up();
  Exposure exposure{.address = all_of(instruction.address_reads & (set_of(kFirstVector) - 1))};
  if (exposure.address & kSecretLabel) {
    for (size_t i = 0; i < instruction.memory.size(); ++i) {
      exposure.secret_address_bits[i] =
          instruction.repeats ? ~uint64_t{0} : secret_bits_of(instruction.memory[i]);
    }
  }
  if (instruction.by_element) {
    const Labels labels = element_address_labels(step);
    exposure.address |= labels;
    // The bits above are those of the operand's address, at which an element need not begin.
    if (exposure.address & kSecretLabel) exposure.secret_address_bits.fill(~uint64_t{0});
  }
  if (machine_.has_writable_code()) {
    Value code{};
    load(step, {instruction.pc(), static_cast<uint16_t>(instruction.next() - instruction.pc())},
         code);
    exposure.code = joined_labels(code);
  }
  if (step.faults) return exposure;
  if (instruction.effect == Effect::kSyscall) return call_kernel(exposure), exposure;
  if (instruction.stub && instruction.stub->is_vector) return step_vector(step, exposure), exposure;

  Value value{};
  for (size_t i = 0; const Access& access : step.accesses) {
    const uint64_t secret_bits = exposure.secret_address_bits[i++];
    if (access.reads) load(step, access, value);
    if (access.writes && secret_bits) spread_store(access, secret_bits, exposure.address);
  }
  if (instruction.loads) exposure.loaded = joined_labels(value);
  if (instruction.flow == Flow::kStateImage) {
    move_state_image(step, exposure.address);
    return exposure;
  }
  if (instruction.flow == Flow::kSwap) {
    swap(step, exposure.address);
    return exposure;
  }
  if (instruction.flow == Flow::kMxcsr) return move_mxcsr(step, exposure.address), exposure;
  // What every byte of the result depends on.
  Labels extra = all_of(instruction.reads & kFlagsAndState) | exposure.code;
  if (instruction.reads_only_sign && !(registers_[kOtherFlags][0] & kSignBit))
    extra = (extra & ~kSecretLabel) | exposure.code;
  if (instruction.loads) extra |= exposure.address;
  if (instruction.effect == Effect::kTimestamp) extra |= kPublicLabel;
  if (instruction.float_bytes) extra |= registers_[kFloatControl][0];
  Labels everything = exposure.loaded | extra;
  for (Slice slice : instruction.sources)
    everything |= joined_labels(labels_of(slice).data(), slice.size);
  const Labels opaque =
      instruction.operation == Operation::kAddWithCarry ? exposure.address | exposure.code : extra;
  const std::optional<Partial> bits =
      everything & ~opaque & kSecretLabel ? result_of(step, value) : std::nullopt;
  if (instruction.flow == Flow::kMix) {
    extra = bits ? everything & ~kSecretLabel : everything;
  } else {
    for (Slice slice : instruction.sources) {
      add_labels(value.data(), labels_of(slice).data(), slice.size);
    }
  }
  if (bits) {
    for (int i = 0; i < 8; ++i)
      value[i] = (value[i] & ~kSecretLabel) | (bits->secret >> 8 * i & 0xff);
    // The flags of `and` follow from its result. Those of the others show bits that it drops.
    if (!bits->secret && instruction.operation == Operation::kAnd) everything &= ~kSecretLabel;
  }

  if (everything & kSecretLabel && compares_with_runtime_key(step)) everything &= ~kSecretLabel;
  exposure.computed = everything;
  if (instruction.is_variable_time()) exposure.operands = everything;
  if (instruction.float_bytes) *registers_.change(kFloatStatus) |= everything;
  // The direction flag decides which way a string instruction's pointers move.
  if (const Labels direction = registers_[kDirectionFlag][0];
      direction && !instruction.uses_stack) {
    for_each_register(instruction.steps & (set_of(kRsi) | set_of(kRdi)), [&](int reg) {
      for (Labels& byte : std::span(registers_.change(reg), 8)) byte |= direction;
    });
  }
  if (instruction.repeats) {
    const bool compares = instruction.writes & set_of(kZeroFlag);
    exposure.branch = all_of(set_of(kRcx)) | (compares ? everything : 0);
  } else if (instruction.is_branch()) {
    exposure.branch = everything;
  }

  for (const Access& access : step.accesses) {
    if (!access.writes) continue;
    if (instruction.branch.is_call()) {
      store(access.range(), Value{}, exposure.address);
    } else {
      store(access.range(), value, extra | exposure.address);
    }
  }
  if (instruction.uses_stack && instruction.address_reads == set_of(kRbp)) {  // `leave`.
    for (int i = 0; i < 8; ++i) registers_.change(kRsp)[i] = registers_[kRbp][i] & ~kDoubtLabel;
  }
  for (Slice slice : instruction.destinations) assign(instruction, slice, value, extra);
  for_each_register(instruction.writes & kFlagsAndState, [&](int reg) {
    *registers_.change(reg) =
        (instruction.merges & set_of(reg) ? registers_[reg][0] : 0) | everything;
  });
  if (bits) refine_flags(step, *bits);
  return exposure;
}

void Taint::refine_flags(const Step& step, Partial result) {
  const Instruction& instruction = step.instruction;
  // One public bit that is set shows that the result is not zero.
  if (result.lowest()) *registers_.change(kZeroFlag) &= ~kSecretLabel;
  if (instruction.operation != Operation::kAnd) return;
  const int size = instruction.loads ? step.accesses[0].size : instruction.sources[0].size;
  if (!(result.secret >> (8 * size - 1))) *registers_.change(kOtherFlags) &= ~kSignBit;
}

void Taint::checkpoint() {
  registers_.checkpoint();
  checkpoints_.push_back(saved_.size());
}

void Taint::rollback() {
  registers_.rollback();
  for (; saved_.size() > checkpoints_.back(); saved_.pop_back()) {
    labels_at(saved_.back().address) = saved_.back().labels;
  }
  checkpoints_.pop_back();
}

void Taint::skip_last_store() {
  for (const Saved& old : last_store_) replace(old.address, old.labels);
}

std::vector<Range> Taint::secret_memory() const {
  std::vector<Range> ranges;
  for (const auto& [number, index] : line_index_) {
    for (Address byte = number * kLineSize; Labels labels : lines_[index].bytes) {
      if (labels & kSecretLabel) {
        if (ranges.empty() || ranges.back().end != byte) ranges.push_back({byte, byte});
        ++ranges.back().end;
      }
      ++byte;
    }
  }
  return merged(std::move(ranges));
}

RegisterSet Taint::secret_registers() const {
  RegisterSet registers = 0;
  for (uint8_t reg = 0; reg < kRegisterCount; ++reg) {
    if (all_of(set_of(reg)) & kSecretLabel) registers |= set_of(reg);
  }
  return registers;
}

void Taint::doubt_everything() {
  ++doubts_;
  forget_recent();
  doubted_.clear();
  for (int reg = 0; reg < kRegisterCount; ++reg) {
    if (reg == kRsp || reg == kDirectionFlag) continue;
    for (Labels& labels : std::span(registers_.change(reg), RegisterLabels::size_of(reg)))
      labels |= kDoubtLabel;
  }
}

void Taint::doubt_loads_from(Range range) {
  if (std::ranges::find(doubted_, range) == doubted_.end()) doubted_.push_back(range);
}

}  // namespace seqct
