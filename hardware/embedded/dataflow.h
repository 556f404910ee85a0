// Renaming and wake-up: the micro-operations in flight, and which waits for which. An operation
// enters the calendar once it is known when all of its inputs arrive.
#pragma once

#include <utility>

#include "hardware/defence/sequence.h"
#include "hardware/embedded/calendar.h"
#include "hardware/embedded/ring.h"
#include "machine/instruction.h"

namespace seqct {

// Numbers micro-operations in program order. 0 is none, which has always finished.
using MicroOpId = uint64_t;

struct MicroOp {
  enum class Kind : uint8_t {
    kJoin,  // Needs no unit, and finishes as its last input arrives.
    kCompute,
    kLoad,
    kStoreAddress,
    kStoreData,
  };

  Cycle ready;
  Cycle done;  // kNever until that is known.
  Sequence sequence;
  RegisterSet defines;
  uint64_t waiters;  // The youngest edge from it.
  uint16_t missing;  // Inputs whose arrival is not yet known.
  Kind kind;
  bool queued;  // It holds an entry of the issue queue.
};

class Dataflow {
 public:
  static constexpr size_t kMostPerInstruction = 16;

  explicit Dataflow(size_t instructions)
      : ops_(instructions * kUsualPerInstruction + kMostPerInstruction),
        edges_(instructions * kUsualPerInstruction + kMostEdgesPerInstruction) {}

  void clear() {
    ops_.clear(), edges_.clear(), calendar_.clear();
    producers_.fill(0);
    queued_ = 0;
  }

  MicroOp& operator[](MicroOpId id) { return ops_[id]; }
  MicroOpId tail() const { return ops_.tail(); }
  uint64_t edge_tail() const { return edges_.tail(); }
  size_t queued() const { return queued_; }
  bool has_room() const {
    return ops_.room() >= kMostPerInstruction && edges_.room() >= kMostEdgesPerInstruction;
  }

  // An operation is made by `begin`, then its inputs, then `end`.
  void begin(MicroOp::Kind kind, Sequence sequence, Cycle earliest) {
    const bool queued = kind != MicroOp::Kind::kJoin && kind != MicroOp::Kind::kStoreAddress;
    queued_ += queued;
    *(making_ = &ops_.push()) = {earliest, kNever, sequence, 0, 0, 0, kind, queued};
  }
  void after(MicroOpId id, int delay = 0) {
    if (id < ops_.head()) return;
    MicroOp& producer = ops_[id];
    if (producer.done != kNever) {
      making_->ready = std::max(making_->ready, producer.done + delay);
      return;
    }
    ++making_->missing;
    const uint64_t edge = edges_.tail();
    edges_.push() = {id, ops_.tail() - 1, std::exchange(producer.waiters, edge), delay};
  }
  void after_registers(RegisterSet registers, int delay = 0) {
    for_each_register(registers, [&](int reg) { after(producers_[reg], delay); });
  }
  MicroOpId end(Cycle now) {
    const MicroOpId id = ops_.tail() - 1;
    if (making_->missing) return id;
    if (making_->kind == MicroOp::Kind::kJoin) {
      making_->done = making_->ready;
    } else {
      calendar_.add(id, making_->ready, now);
    }
    return id;
  }
  void define(RegisterSet registers, MicroOpId id) {
    ops_[id].defines |= registers;
    for_each_register(registers, [&](int reg) { producers_[reg] = id; });
  }

  Cycle next_issue(Cycle now) const { return calendar_.next_after(now); }
  // Oldest first. `visit` must finish, abandon or put off each operation, or keep it for later.
  template <typename Visit>
  void for_each_ready(Cycle now, Visit visit) {
    calendar_.take(now, [&](MicroOpId id) {
      MicroOp& op = ops_[id];
      op.ready > now ? calendar_.add(id, op.ready, now) : visit(id, op);
    });
  }
  void put_off(MicroOpId id, Cycle until, Cycle now) {
    calendar_.add(id, ops_[id].ready = until, now);
  }
  // It faults, and so never gives a result.
  void abandon(MicroOp& op) { queued_ -= std::exchange(op.queued, false); }
  void finish(MicroOp& op, Cycle done, Cycle now) {
    abandon(op);
    op.done = done;
    if (op.waiters) wake_waiters(op, now);
  }

  Cycle next_retirement() {
    return ops_.empty() ? kNever : std::min(kNever, ops_.front().done + 1);
  }
  // Frees the operations before `end` as far as they were done before `now`. Returns the first
  // cycle in which more can be freed, or 0 if they all are.
  Cycle retire(MicroOpId end, uint64_t edge_end, Cycle now) {
    for (; ops_.head() < end; ops_.pop_front()) {
      if (ops_.front().done >= now) return next_retirement();
    }
    edges_.drop_before(edge_end);
    return 0;
  }

  void drop_from(MicroOpId first, uint64_t first_edge) {
    for (uint64_t edge = edges_.tail(); edge-- > first_edge;) {
      const MicroOpId producer = edges_[edge].producer;
      if (producer >= ops_.head()) ops_[producer].waiters = edges_[edge].older;
    }
    RegisterSet lost = 0;
    for (MicroOpId id = first; id < ops_.tail(); ++id) {
      lost |= ops_[id].defines;
      queued_ -= ops_[id].queued;
    }
    edges_.drop_from(first_edge), ops_.drop_from(first), calendar_.drop_from(first);
    for (MicroOpId id = first; lost && id-- > ops_.head();) {
      for_each_register(ops_[id].defines & lost, [&](int reg) { producers_[reg] = id; });
      lost &= ~ops_[id].defines;
    }
    for_each_register(lost, [&](int reg) { producers_[reg] = 0; });
  }

 private:
  static constexpr size_t kUsualPerInstruction = 3;
  // Every register for two operations, and a store for each byte of each load of a gather.
  static constexpr size_t kMostEdgesPerInstruction = 512;

  struct Edge {
    MicroOpId producer, consumer;
    uint64_t older;  // The next edge from the same producer.
    int delay;
  };

  [[gnu::noinline]] void wake_waiters(const MicroOp& producer, Cycle now) {
    for (uint64_t number = producer.waiters; number; number = edges_[number].older) {
      const Edge& edge = edges_[number];
      MicroOp& consumer = ops_[edge.consumer];
      consumer.ready = std::max(consumer.ready, producer.done + edge.delay);
      if (--consumer.missing) continue;
      if (consumer.kind == MicroOp::Kind::kJoin) {
        finish(consumer, consumer.ready, now);
      } else {
        calendar_.add(edge.consumer, consumer.ready, now);
      }
    }
  }

  Ring<MicroOp> ops_;
  Ring<Edge> edges_;
  Calendar calendar_;
  std::array<MicroOpId, kRegisterCount> producers_;
  MicroOp* making_ = nullptr;
  size_t queued_ = 0;
};

}  // namespace seqct
