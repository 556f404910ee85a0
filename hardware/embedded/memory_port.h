// Every request of the pipeline passes through here, to the design's hooks if it has any and
// otherwise straight to the caches. It tells the design what becomes of each speculative one.
#pragma once

#include "hardware/embedded/hierarchy.h"
#include "hardware/embedded/window.h"

namespace seqct {

class MemoryPort {
 public:
  MemoryPort(const CoreConfig& config, Window& window, Recorder& recorder)
      : hierarchy_(config, recorder), window_(window), recorder_(recorder) {}

  void reset(const StartState& start, std::span<const Slot> slots, Defence* defence) {
    hierarchy_.reset(start, slots, defence);
    defence_ = defence;
    if (defence) defence->attach(hierarchy_);
    open_.clear();
    safe_ = defence ? Window::kFirst : kNever;
  }

  Hierarchy& hierarchy() { return hierarchy_; }
  bool has_hooks() const { return defence_; }
  // The youngest instruction that is safe. Without hooks nothing asks, and all count as safe.
  Sequence safe() const { return safe_; }

  Answer request(MemoryRequest request) {
    using Asking = MemoryRequest::Kind;
    if (!request.is_translation() && request.kind != Asking::kStoreAddress) {
      const Event::Kind kind = request.kind == Asking::kFetch   ? Event::Kind::kFetch
                               : request.kind == Asking::kStore ? Event::Kind::kStore
                                                                : Event::Kind::kLoad;
      recorder_.record(kind, request.line, request.now);
    }
    const Answer answer = defence_ ? ask_defence(request) : hierarchy_.access(request);
    if (const auto line = hierarchy_.take_prefetch()) prefetch(*line, request);
    return answer;
  }

  void make_safe(Sequence youngest, Cycle now);
  // For the instructions from `first` on. Returns the cycle from which fetch may go on.
  Cycle cancel_from(Sequence first, Cycle now);

 private:
  Answer ask_defence(MemoryRequest request);
  void prefetch(Address line, MemoryRequest trigger);
  void attribute(const MemoryRequest& request);

  Hierarchy hierarchy_;
  Window& window_;
  Recorder& recorder_;
  Defence* defence_ = nullptr;
  Sequence safe_ = 0;
  std::vector<MemoryRequest> open_;  // Speculative ones, in the order in which they were made.
  std::vector<MemoryRequest> closing_;
};

}  // namespace seqct
