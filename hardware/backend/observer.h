// An observer is an attacker model: it turns a run's events into a hardware trace.
#pragma once

#include <memory>
#include <span>

#include "hardware/backend/event.h"
#include "machine/trace.h"

namespace seqct {

using HardwareTrace = Trace<Event>;

class Observer {
 public:
  virtual ~Observer() = default;
  virtual void observe(const Event& event, HardwareTrace& trace) = 0;
};

struct ObserverKind {
  std::string_view name;
  std::string_view description;
  std::unique_ptr<Observer> (*make)();
  bool sees_time = false;

  static std::span<const ObserverKind> all();
  static const ObserverKind& named(std::string_view name);
};

// Stamps a backend's events with the instruction that caused them, for one run's observer.
class Recorder {
 public:
  void start(const ObserverKind& kind, Block kept) {
    observer_ = kind.make();
    trace_ = {.kept = kept};
    attribute(0, {});
  }
  void attribute(Address pc, Speculation speculation) {
    event_.pc = pc, event_.speculation = speculation;
  }
  void record(Event::Kind kind, Address address, Cycle cycle, Level level = {}) {
    event_.kind = kind, event_.level = level, event_.address = address, event_.cycle = cycle;
    observer_->observe(event_, trace_);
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
};

}  // namespace seqct
