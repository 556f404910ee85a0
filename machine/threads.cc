#include "machine/threads.h"

#include <errno.h>
#include <linux/futex.h>
#include <sched.h>

namespace seqct {
namespace {

constexpr size_t kMostThreads = 256;

void store_id(Machine& machine, Address address, uint32_t id) {
  if (!machine.memory().allows({address, address + sizeof id}, true)) return;
  machine.give(address, {reinterpret_cast<const uint8_t*>(&id), sizeof id});
}

}  // namespace

uint64_t nanoseconds_at(const Memory& memory, Address address) {
  const uint64_t seconds = memory.read_word(address, 8);
  if (seconds >= kNever / kNanosecondsPerSecond) return kNever;
  return seconds * kNanosecondsPerSecond + memory.read_word(address + 8, 8) % kNanosecondsPerSecond;
}

int64_t Threads::clone(Machine& machine, uint64_t flags, Address stack, Address parent_id,
                       Address child_id, Address thread_base) {
  if (others_.size() == kMostThreads) return -EAGAIN;
  Thread& child = others_.emplace_back(Thread{++last_id_, machine.registers_after_call()});
  child.registers.general[kRax] = 0;
  child.registers.general[kRsp] = stack;
  if (flags & CLONE_SETTLS) child.registers.fs_base = thread_base;
  if (flags & CLONE_PARENT_SETTID) store_id(machine, parent_id, child.id);
  if (flags & CLONE_CHILD_SETTID) store_id(machine, child_id, child.id);
  if (flags & CLONE_CHILD_CLEARTID) cleared_at_exit_[child.id] = child_id;
  return child.id;
}

int64_t Threads::futex(Machine& machine, Address word, int operation, uint32_t value,
                       Address timeout) {
  const int command = operation & FUTEX_CMD_MASK;
  if (command == FUTEX_WAKE || command == FUTEX_WAKE_BITSET) return wake(word, value);
  const bool reads =
      command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET || command == FUTEX_CMP_REQUEUE;
  if (reads && !machine.memory().allows({word, word + sizeof value}, false)) return -EFAULT;
  if (const Address other = machine.read(kR8);
      command == FUTEX_WAKE_OP && !machine.memory().allows({other, other + sizeof value}, true)) {
    return -EFAULT;
  }
  // Waking too many is always allowed, so this serves for moving waiters to another word.
  if (command != FUTEX_WAIT && command != FUTEX_WAIT_BITSET) return wake(word, kMostThreads);
  if (machine.memory().read_word(word, sizeof value) != value) return -EAGAIN;
  if (!timeout) return wait(machine, kNever, word);
  const uint64_t start = command == FUTEX_WAIT ? machine.clock() : 0;
  return wait(machine, start + nanoseconds_at(machine.memory(), timeout), word);
}

int64_t Threads::yield(Machine& machine) { return wait(machine, 0, 0); }

int64_t Threads::sleep(Machine& machine, Cycle nanoseconds) {
  return wait(machine, machine.clock() + std::min(nanoseconds, kNever), 0);
}

bool Threads::exit(Machine& machine) {
  if (others_.empty()) return false;
  if (const Address word = cleared_at_exit_[machine.thread()]) {
    store_id(machine, word, 0);
    wake(word, 1);
  }
  run_next(machine);
  return true;
}

int64_t Threads::wait(Machine& machine, uint64_t until, Address futex) {
  const int64_t result = futex ? -ETIMEDOUT : 0;
  others_.push_back(
      {machine.thread(), machine.registers_after_call(), std::min(until, kNever), futex});
  others_.back().registers.general[kRax] = result;
  run_next(machine);
  return result;
}

int64_t Threads::wake(Address futex, uint32_t most) {
  uint32_t woken = 0;
  for (Thread& thread : others_) {
    if (woken == most || !futex || thread.futex != futex) continue;
    thread.futex = thread.wakes_at = thread.registers.general[kRax] = 0;
    ++woken;
  }
  return woken;
}

void Threads::run_next(Machine& machine) {
  const auto found = std::ranges::min_element(others_, {}, &Thread::wakes_at);
  Thread next = std::move(*found);
  others_.erase(found);
  if (next.wakes_at == kNever)
    return machine.finish(Ending::Kind::kUnsupported, "waiting for another thread");
  machine.clock() = std::max(machine.clock(), next.wakes_at);
  if (next.id != machine.thread()) machine.switch_to(next.id, std::move(next.registers));
}

}  // namespace seqct
