#include "harness/startup/secret_use.h"

namespace seqct {

UseWatcher::UseWatcher(const Machine& machine) : machine_(machine) {
  for (const Slot& slot : machine.program().slots) {
    if (slot.secrecy != Secrecy::kSecret || slot.in_register) continue;
    secrets_.push_back({{.range = slot.range(), .bystander = slot.bystander}});
  }
  slots_ = secrets_.size();
}

void UseWatcher::start() {
  line_index_.clear();
  lines_.clear();
  fills_taken_ = 0;
  mark_ = nullptr;
  for (size_t slot = 0; slot < slots_; ++slot) refresh(slot, secrets_[slot].use.range);
}

template <typename Visit>
void UseWatcher::for_each_byte(Range range, Visit visit) {
  for (Address line = line_of(range.begin); line < range.end; line += kLineSize) {
    const auto known = line_index_.find(line);
    if (known == line_index_.end()) continue;
    const Address end = std::min(range.end, line + kLineSize);
    for (Address at = std::max(range.begin, line); at < end; ++at)
      visit(at, lines_[known->second][at - line]);
  }
}

void UseWatcher::refresh(size_t secret, Range range) {
  std::vector<bool>& read = secrets_[secret].read;
  read.resize(std::max<size_t>(read.size(), range.size()));
  for (Address line = line_of(range.begin); line < range.end; line += kLineSize) {
    if (line_index_.try_emplace(line, lines_.size()).second) lines_.emplace_back();
    for (Address each : {line - kLineSize, line}) near_[each / kLineSize % near_.size()] = true;
  }
  for_each_byte(range, [&](Address at, Byte& byte) {
    byte = {Byte::State::kFresh, static_cast<uint32_t>(secret),
            static_cast<uint32_t>(at - range.begin)};
  });
}

void UseWatcher::overwrite(Range range) {
  for_each_byte(range, [](Address, Byte& byte) {
    if (byte.state == Byte::State::kFresh) byte.state = Byte::State::kOverwritten;
  });
}

void UseWatcher::take(const Fill& fill) {
  // A declassified byte keeps its value, so it is still to be read.
  if (mark_ && mark_->effect == Effect::kDeclassify) return;
  if (fill.kind != Fill::Kind::kSecret || fill.is_random) return overwrite(fill.range);
  if (!mark_) {
    for (size_t slot = 0; slot < slots_; ++slot) {
      if (secrets_[slot].use.range == fill.range) refresh(slot, fill.range);
    }
    return;
  }
  // Marking a secret again, before it has been read, is no new secret.
  std::optional<size_t> secret;
  for_each_byte({fill.range.begin, fill.range.begin + 1}, [&](Address, Byte& byte) {
    if (byte.state != Byte::State::kOther && !byte.offset) secret = byte.secret;
  });
  if (!secret) secret = marks_.try_emplace(mark_->pc(), secrets_.size()).first->second;
  if (*secret == secrets_.size())
    secrets_.push_back({{.range = fill.range, .bystander = mark_->marks_bystander}});
  refresh(*secret, fill.range);
}

void UseWatcher::follow(const Step& step, bool observed) {
  while (fills_taken_ < machine_.fills().size()) {
    const Fill& fill = machine_.fills()[fills_taken_++];
    if (fill.range.size()) take(fill);
  }
  mark_ = step.instruction.is_mark() ? &step.instruction : nullptr;
  for (const Access& access : step.accesses) {
    if (!access.reads) continue;
    for_each_byte(access.range(), [&](Address, Byte& byte) {
      if (byte.state == Byte::State::kOther || !observed) return;
      Secret& secret = secrets_[byte.secret];
      if (byte.state == Byte::State::kFresh) secret.read[byte.offset] = true;
      secret.use.read_back |= byte.state == Byte::State::kOverwritten;
      byte.state = Byte::State::kOther;
    });
  }
  for (const Access& access : step.accesses) {
    if (!access.writes) continue;
    // The caller is free to reuse a buffer that a call left unread.
    if (observed)
      overwrite(access.range());
    else
      for_each_byte(access.range(), [](Address, Byte& byte) { byte.state = Byte::State::kOther; });
  }
}

std::vector<SecretUse> UseWatcher::uses() const {
  std::vector<SecretUse> uses;
  for (const Secret& secret : secrets_) {
    SecretUse& use = uses.emplace_back(secret.use);
    use.range.end = use.range.begin + secret.read.size();
    for (Address at = use.range.begin; bool read : secret.read) {
      if (!read && (use.unread.empty() || use.unread.back().end != at))
        use.unread.push_back({at, at});
      if (!read) ++use.unread.back().end;
      ++at;
    }
  }
  return uses;
}

}  // namespace seqct
