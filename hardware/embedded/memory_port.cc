#include "hardware/embedded/memory_port.h"

namespace seqct {

Answer MemoryPort::ask_defence(MemoryRequest request) {
  request.speculative = request.sequence > safe_;
  const uint64_t translations = hierarchy_.translations();
  const Answer answer = defence_->access(request);
  if (request.is_translation() && answer.done() && hierarchy_.translations() == translations) {
    recorder_.record(Event::Kind::kHiddenTranslation, page_of(request.line), request.now);
  }
  if ((answer.kind == Answer::Kind::kWhenSafe && !request.speculative) ||
      (answer.kind == Answer::Kind::kNoMshr && !request.can_retry)) {
    throw std::logic_error("the design put off a request that cannot wait");
  }
  if (!answer.done()) return {std::max(answer.cycle, request.now + 1), answer.kind};
  if (request.speculative) open_.push_back(request);
  return {std::max(answer.cycle, request.now)};
}

// One that cannot be done at once is dropped.
void MemoryPort::prefetch(Address line, MemoryRequest trigger) {
  trigger.kind = MemoryRequest::Kind::kPrefetch;
  trigger.line = line;
  trigger.can_retry = true;
  trigger.second_line = false;
  request(trigger);
}

// A fetch can be for an instruction that is not yet in the window.
void MemoryPort::attribute(const MemoryRequest& request) {
  if (request.sequence < window_.tail()) return window_.attribute(window_[request.sequence]);
  recorder_.attribute(request.pc, {});
  recorder_.number(0);
}

void MemoryPort::make_safe(Sequence youngest, Cycle now) {
  safe_ = youngest;
  closing_.clear();
  std::erase_if(open_, [&](const MemoryRequest& request) {
    if (request.sequence > youngest) return false;
    // They become safe in program order, whatever order they were made in.
    closing_.insert(
        std::ranges::upper_bound(closing_, request.sequence, {}, &MemoryRequest::sequence),
        request);
    return true;
  });
  for (MemoryRequest& request : closing_) {
    request.now = now;
    request.speculative = request.can_retry = false;
    attribute(request);
    defence_->become_safe(request);
    if (const auto line = hierarchy_.take_prefetch()) prefetch(*line, request);
  }
}

Cycle MemoryPort::cancel_from(Sequence first, Cycle now) {
  if (!defence_) return now;
  Cycle resume = now;
  for (auto request = open_.rbegin(); request != open_.rend(); ++request) {
    if (request->sequence < first) continue;
    request->now = now;
    attribute(*request);
    resume = std::max(resume, defence_->cancel(*request));
  }
  std::erase_if(open_, [&](const MemoryRequest& request) { return request.sequence >= first; });
  defence_->squash(first);
  safe_ = std::min(safe_, first);
  return resume;
}

}  // namespace seqct
