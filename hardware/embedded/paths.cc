#include "hardware/embedded/paths.h"

namespace seqct {

void Paths::start(const Injection& injection, Follower* follower, Recording* recording,
                  bool again) {
  forks_.clear();
  next_ = 1;
  speculation_ = {};
  moved_ = follower_missed_ = false;
  injector_.start(injection);
  substitution_.forget();
  follower_ = follower;
  recording_ = recording;
  serial_ = 0;
  again_ = again;
  again ? void(std::ranges::sort(used_bookmarks_)) : used_bookmarks_.clear();
}

void Paths::fork(Kind kind, Sequence sequence, Speculation cause, const Injector& injector) {
  const bool wrong = kind != Kind::kBookmark;
  ++serial_;
  const bool followed =
      follower_ && (wrong || (again_ && std::ranges::binary_search(used_bookmarks_, serial_)));
  forks_.push_back({kind, sequence, speculation_, injector, serial_, followed});
  wrong ? machine_.checkpoint() : machine_.bookmark();
  if (followed) follower_->checkpoint();
  if (recording_ && wrong) recording_->checkpoint();
  if (speculation_.source == Source::kSequential) speculation_ = cause;
}

std::vector<Paths::Fork>::iterator Paths::find(Kind kind, Sequence sequence) {
  return std::ranges::find_if(
      forks_, [&](const Fork& fork) { return fork.sequence == sequence && fork.kind == kind; });
}

void Paths::release(Sequence load) {
  const auto fork = find(Kind::kBookmark, load);
  if (fork == forks_.end()) return;
  machine_.release(fork - forks_.begin());
  forks_.erase(fork);
}

bool Paths::return_to(Kind kind, Sequence sequence) {
  const auto fork = find(kind, sequence);
  if (fork == forks_.end()) return false;
  machine_.rollback(fork - forks_.begin());
  // A load that bypasses a store gets its value from the core.
  if (recording_)
    kind == Kind::kBookmark ? recording_->give_up() : recording_->rollback(machine_.depth());
  if (follower_ && !fork->followed)
    used_bookmarks_.push_back(fork->serial), follower_missed_ = true;
  for (auto each = fork; each != forks_.end(); ++each) {
    if (each->followed) follower_->rollback();
  }
  speculation_ = fork->before;
  injector_ = fork->injector;
  substitution_.forget();
  next_ = sequence + (kind == Kind::kBranch);
  forks_.erase(fork, forks_.end());
  return moved_ = true;
}

}  // namespace seqct
