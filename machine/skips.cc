// The part of the Machine that passes over the stretches in Program::skipped.
#include <utility>

#include "machine/machine.h"

namespace seqct {

uint64_t Machine::next_edge_of_a_skip() const {
  if (skips_.empty()) return ~uint64_t{0};
  return skipping_ ? skips_[0].instructions.end : skips_[0].instructions.begin;
}

void Machine::cross_edge_of_a_skip() {
  if (std::exchange(skipping_, false)) {
    skips_ = skips_.subspan(1);
    choose_driver();
    unobserved_.listener->entered();
  } else if (pc_ != skips_[0].pc) {
    skips_ = {};
  } else {
    driver_->ending();
    if (redirected_) return;
    skipping_ = true, called_kernel_ = false;
    driver_ = &unobserved_;
    unobserved_.listener->skipping(skips_[0]);
  }
}

std::optional<Machine::Landing> Machine::landing() const {
  if (called_kernel_ || has_writable_code_) return std::nullopt;
  Landing landing{emulator_.new_context(),
                  {},
                  pc_,
                  instructions_,
                  limit_,
                  marks_,
                  declassified_,
                  secret_draws_,
                  public_draws_,
                  fills_,
                  marked_secret_};
  emulator_.save(landing.context);
  for (Range line : memory_.changed_lines())
    landing.lines.push_back({line.begin, memory_.read(line)});
  return landing;
}

void Machine::land(const Landing& landing) {
  for (const auto& [address, bytes] : landing.lines) {
    memory_.remember({address, address + bytes.size()});
    memory_.overwrite(address, bytes);
  }
  emulator_.restore(landing.context);
  instructions_ = landing.instructions, limit_ = landing.limit, marks_ = landing.marks;
  declassified_ = landing.declassified;
  secret_draws_ = landing.secret_draws, public_draws_ = landing.public_draws;
  fills_ = landing.fills;
  marked_secret_ = landing.marked_secret;
  jump(landing.pc);
}

}  // namespace seqct
