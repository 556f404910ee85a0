// An observer is an attacker model: it turns a run's events into a hardware trace.
#pragma once

#include <memory>
#include <span>

#include "hardware/backend/follower.h"
#include "machine/trace.h"

namespace seqct {

using HardwareTrace = Trace<Event>;

class Observer {
 public:
  virtual ~Observer() = default;
  virtual void observe(const Event& event, HardwareTrace& trace) = 0;

  uint64_t number = 0;  // Of the event's instruction, in the order of fetch. 0 if unknown.
};

struct ObserverKind {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<Observer> (*make)();
  bool sees_time = false;
  bool reads_replacement_state = false;  // It gets kHolds events before the end.

  static std::span<const ObserverKind> all();
  static const ObserverKind& named(std::string_view name);
};

// Stamps a backend's events with the instruction that caused them, for one run's observer.
class Recorder {
 public:
  void start(const ObserverKind& kind, Block kept, Follower* follower = nullptr) {
    follower_ = follower;
    observer_ = kind.make();
    trace_ = {.kept = kept};
    attribute(0, {});
  }
  void attribute(Address pc, Speculation speculation) {
    event_.pc = pc, event_.speculation = speculation;
  }
  // Of the instruction, as its Follower knows it. 0 is that of none.
  void number(uint64_t number) { number_ = number; }
  void record(Event::Kind kind, Address address, Cycle cycle, Level level = {}) {
    event_.kind = kind, event_.level = level, event_.address = address, event_.cycle = cycle;
    observer_->number = number_;
    observer_->observe(event_, trace_);
    if (follower_) follower_->event(event_, number_);
  }
  HardwareTrace finish(Cycle cycles) {
    attribute(event_.pc, {});
    record(Event::Kind::kEnd, 0, cycles);
    return std::move(trace_);
  }

 private:
  std::unique_ptr<Observer> observer_;
  HardwareTrace trace_;
  Event event_{};
  Follower* follower_ = nullptr;
  uint64_t number_ = 0;
};

}  // namespace seqct
