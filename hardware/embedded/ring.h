// A queue whose items keep their numbers: they join at the tail, commit at the head, and are
// squashed from the tail.
#pragma once

#include <bit>
#include <cstdint>
#include <vector>

namespace seqct {

template <typename T>
class Ring {
 public:
  // Numbers start here, so that 0 can stand for none, and is older than every item.
  static constexpr uint64_t kFirst = 1;

  explicit Ring(size_t capacity) : items_(std::bit_ceil(capacity)), mask_(items_.size() - 1) {}

  T& operator[](uint64_t number) { return items_[number & mask_]; }
  const T& operator[](uint64_t number) const { return items_[number & mask_]; }
  T& front() { return (*this)[head_]; }
  T& back() { return (*this)[tail_ - 1]; }
  uint64_t head() const { return head_; }
  uint64_t tail() const { return tail_; }
  bool empty() const { return head_ == tail_; }
  size_t capacity() const { return mask_ + 1; }
  size_t room() const { return capacity() - (tail_ - head_); }

  void clear() { head_ = tail_ = kFirst; }
  // The item holds whatever it held before.
  T& push() { return (*this)[tail_++]; }
  void pop_front() { ++head_; }
  void drop_before(uint64_t number) { head_ = number; }
  void drop_from(uint64_t number) {
    tail_ = number;
    if (head_ > number) head_ = number;
  }

 private:
  std::vector<T> items_;
  const uint64_t mask_;
  uint64_t head_ = kFirst, tail_ = kFirst;
};

}  // namespace seqct
