// The part of the Machine that gives a running program its inputs: at later calls of its entry
// function, at marks, and from the kernel.
#include "machine/machine.h"

namespace seqct {

void Machine::choose_driver() {
  const uint64_t observed = program_->calls.observed;
  const bool observes = !is_between_calls() && (call_ == observed || observed == Calls::kEvery);
  driver_ = observes ? observer_ : &unobserved_;
}

void Machine::leave_call() {
  stop_ = program_->registers.pc;
  choose_driver();
  jump(resume_);
}

void Machine::enter_call() {
  const Range top{read(kRsp), read(kRsp) + sizeof(Address)};
  if (!memory_.allows(top, true)) return finish(Ending::Kind::kFault, "a call without a stack");
  resume_ = memory_.read_word(top.begin, top.size());
  if (program_->exit == exit_in_call(program_->calls.resume)) exit_ = exit_in_call(resume_);
  give(top.begin, {reinterpret_cast<const uint8_t*>(&exit_), top.size()});
  ++call_;
  if (is_fresh()) fill_slots();
  stop_ = exit_;
  choose_driver();
  unobserved_.listener->entered();
  jump(pc_);
}

// The caller may have set a key again, which must not make it public.
void Machine::fill_slots() {
  for_each_slot(program_->slots, input_->bytes, [&](const Slot& slot, auto bytes) {
    const bool is_public = slot.secrecy == Secrecy::kPublic;
    if (!slot.lasting || slot.in_register) return;
    fills_.push_back({slot.range(), is_public ? Fill::Kind::kPublic : Fill::Kind::kSecret});
    if (is_public ? input_->public_seed : input_->secret_seed) write(slot.address, bytes);
  });
}

void Machine::give(Address address, std::span<const uint8_t> bytes) {
  fills_.push_back({{address, address + bytes.size()}, Fill::Kind::kConstant});
  write(address, bytes);
}

void Machine::draw(Fill fill, Bytes bytes) {
  const bool secret = fill.kind == Fill::Kind::kSecret;
  const Bytes& given = secret ? input_->secret_draws : input_->public_draws;
  Bytes& draws = secret ? secret_draws_ : public_draws_;
  if (draws.size() < given.size()) {
    std::copy_n(&given[draws.size()], std::min(bytes.size(), given.size() - draws.size()),
                bytes.begin());
  }
  if (is_fresh()) {
    charge(bytes.size());
    fill.draw = draws.size();
    draws.insert(draws.end(), bytes.begin(), bytes.end());
  }
  marked_secret_ |= secret && !bytes.empty();
  drew_values_ |= bytes != memory_.read(fill.range);
  fills_.push_back(fill);
  write(fill.range.begin, bytes);
}

void Machine::give_random(Range range, bool for_secrets) {
  Bytes bytes(range.size());
  const bool is_runtimes = covers(program_->runtime_data, range.begin);
  const bool secret = for_secrets && !is_runtimes && program_->secret_randomness;
  const uint64_t seed = range.begin + random_draws_++ * kGoldenRatio;
  Random(secret && is_fresh() ? combine(input_->secret_seed.value_or(0), seed) : seed).fill(bytes);
  if (secret) return draw({range, Fill::Kind::kSecret, true}, std::move(bytes));
  if (is_runtimes && bytes.size() == sizeof kRuntimeKey) {
    std::memcpy(bytes.data(), &kRuntimeKey, bytes.size());
  }
  give(range.begin, bytes);
  fills_.back().is_random = for_secrets && !is_runtimes;
}

void Machine::fill_marked(Effect mark) {
  const bool secret = mark == Effect::kMarkSecret;
  const auto seed = secret ? input_->secret_seed : input_->public_seed;
  Bytes bytes = memory_.read(marked());
  if (seed && is_fresh() && (!request_ || input_->is_partner)) {
    // The two extreme seeds stand for the two extreme values.
    std::ranges::fill(bytes, static_cast<uint8_t>(*seed));
    Random random(combine(*seed, ++marks_));
    if (*seed != 0 && ~*seed != 0) random.fill(bytes);
    if (!secret) random.narrow(bytes);
  }
  draw({marked(), secret ? Fill::Kind::kSecret : Fill::Kind::kPublic}, std::move(bytes));
}

void Machine::declassify() {
  const Range range = marked();
  fills_.push_back({range, Fill::Kind::kPublic});
  const Bytes& released = input_->declassified;
  if (declassified_.size() + range.size() <= released.size()) {
    write(range.begin, std::span(released).subspan(declassified_.size(), range.size()));
  }
  charge(8 * range.size());  // These bytes are kept, so they bound memory as well as time.
  const Bytes value = memory_.read(range);
  declassified_.insert(declassified_.end(), value.begin(), value.end());
}

}  // namespace seqct
