// What the models need to know about an x86-64 instruction. Unicorn or the host supplies its
// semantics.
#pragma once

#include <array>
#include <bit>
#include <span>
#include <string>

#include "machine/processor.h"
#include "machine/program.h"

namespace seqct {

// Registers as dependencies: the 16 general registers (see Gpr), then these.
enum : uint8_t {
  kFirstVector = 16,
  kCarryFlag = 32,
  kOverflowFlag,
  kZeroFlag,
  kOtherFlags,
  kDirectionFlag,
  kOtherState,  // x87, MMX, segment registers and the system flags, as one.
  // MXCSR. Arithmetic uses both halves without naming them in `reads` or `writes`.
  kFloatStatus,
  kFloatControl,
  kFirstHighVector,  // zmm16.
  kFirstMask = kFirstHighVector + 16,
  kRegisterCount = kFirstMask + 8,
  kNoRegister = 0xff,
};

using RegisterSet = uint64_t;

constexpr RegisterSet set_of(uint8_t reg) { return reg == kNoRegister ? 0 : RegisterSet{1} << reg; }

inline constexpr RegisterSet kGeneralRegisters = set_of(kFirstVector) - 1;
inline constexpr RegisterSet kFlagsAndState = set_of(kFirstHighVector) - set_of(kCarryFlag);
inline constexpr RegisterSet kMaskRegisters = ~(set_of(kFirstMask) - 1);
inline constexpr RegisterSet kVectorRegisters =
    (set_of(kFirstMask) - set_of(kFirstVector)) & ~kFlagsAndState;

constexpr uint8_t vector_register(int number) {
  return number < 16 ? kFirstVector + number : kFirstHighVector + number - 16;
}

template <typename Visit>
void for_each_register(RegisterSet set, Visit visit) {
  for (; set; set &= set - 1) visit(std::countr_zero(set));
}

inline RegisterSet registers_of(const Slot& slot) {
  return slot.address < kCarryFlag ? set_of(slot.address)
                                   : set_of(kDirectionFlag) - set_of(kCarryFlag);
}

// Some bytes of a general, vector or mask register.
struct Slice {
  uint8_t reg = kNoRegister;
  uint8_t offset = 0;
  uint8_t size = 0;
};

using RegisterValue = std::array<uint8_t, 64>;
inline constexpr uint8_t kXmmSize = 16;

template <typename T, size_t kCapacity>
class SmallList {
 public:
  void push_back(const T& item) { items_[size_++] = item; }
  void clear() { size_ = 0; }
  bool full() const { return size_ == kCapacity; }
  bool empty() const { return size_ == 0; }
  size_t size() const { return size_; }
  const T* begin() const { return items_.data(); }
  const T* end() const { return begin() + size_; }
  const T& operator[](size_t index) const { return items_[index]; }

 private:
  std::array<T, kCapacity> items_;
  uint8_t size_ = 0;
};

struct MemoryOperand {
  int64_t displacement = 0;  // Includes the instruction's address when relative to it.
  uint16_t size = 0;
  uint8_t base = kNoRegister;
  uint8_t index = kNoRegister;
  uint8_t scale = 0;
  uint8_t bit_index = kNoRegister;  // `bt [mem], reg` reaches beyond its operand.
  bool thread_local_base = false;
  bool narrow = false;  // 32-bit addressing.
  bool reads = false;
  bool writes = false;
};

// How values move from sources to destinations.
enum class Flow : uint8_t {
  kMix,       // Any source byte can reach any destination byte.
  kBytewise,  // Byte i comes from byte i of each source, or is zero.
  kSwap,
  kStateImage,  // Between memory and all vector and x87 registers, as `fxsave` lays them out.
  kMxcsr,       // Between memory and that register.
};

// The integer operations whose effect on single bits is worth following.
enum class Operation : uint8_t {
  kOther,
  kAnd,
  kAdd,
  kAddWithCarry,
  kCompare,
  kAddress,  // `lea`. Its operand is `Instruction::address`.
  kShiftLeft,
  kShiftRight,
  kShiftRightSigned,
  kRotateLeft,
  kRotateRight,
  kSignExtend,
  kLowestSetBit,
};

enum class Unit : uint8_t { kInteger, kMultiplier, kDivider, kVector, kFloat, kMove };

// Instructions that do more than compute.
enum class Effect : uint8_t {
  kNone,
  kFlush,
  kPrefetch,
  kLoadFence,
  kMemoryFence,
  kCpuid,  // Or `xgetbv`.
  kTimestamp,
  kSyscall,
  // The marks of include/seqct.h, and Valgrind's requests. See Machine::marked.
  kDeclassify,
  kMarkSecret,
  kMarkPublic,
  kUnsupported,
};

// Most instructions compute on at most two general registers, a word of memory and the status
// flags. For those, this has what taint needs in fixed places, so that following one takes no
// loops.
struct PlainForm {
  struct Part {
    uint8_t reg = 0;
    uint8_t size = 0;  // From its first byte on. 0: there is none.
  };

  bool exists = false;
  uint8_t flags_read : 4 = 0, flags_written : 4 = 0;  // A bit for each from kCarryFlag on.
  std::array<Part, 2> sources, destinations;
};

struct Stub;
inline constexpr size_t kMostOperands = 6;

// What every step needs is in its first two lines.
struct alignas(kLineSize) Instruction {
  Branch branch;  // `pc` and `fall_through` hold for every instruction.
  Effect effect = Effect::kNone;
  Unit unit = Unit::kInteger;
  Flow flow = Flow::kMix;
  Operation operation = Operation::kOther;
  bool repeats = false;  // Has a `rep` prefix that takes effect.
  bool loads = false;
  bool stores = false;
  bool uses_stack = false;
  bool atomic = false;           // Has a `lock` prefix, or exchanges with memory.
  bool is_request = false;       // A client request to Valgrind. Only a Step's has its real effect.
  bool on_host = false;          // Its stub carries it out, and Unicorn does not.
  bool by_element = false;       // A mask decides which parts of its memory operand it accesses.
  Isa level = Isa::kV1;          // With Effect::kUnsupported, kV1 unless a later processor has it.
  bool marks_bystander = false;  // With Effect::kMarkSecret.
  // Integer micro-operations beside the main one, as gem5 cracks the instruction.
  uint8_t helpers = 0;
  // For floating-point arithmetic, the size of its numbers. Moves, logic and shuffles have 0.
  uint8_t float_bytes = 0;
  bool float_divides = false;  // Or takes a square root, either of which blocks its unit.
  uint8_t x87_operands = 0;    // A bit for each register of the x87 stack that it reads.

  PlainForm plain;
  SmallList<MemoryOperand, 2> memory;
  uint64_t immediate = 0;

  RegisterSet reads = 0;  // As data.
  RegisterSet address_reads = 0;
  RegisterSet needless_reads = 0;  // gem5 waits for these too, though it overwrites them.
  RegisterSet writes = 0;
  RegisterSet merges = 0;  // Written registers of which some old bits may survive.
  RegisterSet steps = 0;   // Pointers and counts that move by a constant, apart from the data.

  SmallList<Slice, 6> sources;
  SmallList<Slice, 4> destinations;
  bool reads_only_sign = false;  // Among the flags.
  MemoryOperand address;
  Address relative_target = 0;  // Of a branch, or of a `lea` relative to rip.

  // Vector instructions have one even where Unicorn runs them, for taint.
  const Stub* stub = nullptr;
  std::array<uint8_t, kMostOperands> operand_registers{};  // For each of the stub's operands.
  uint8_t ignored_operands = 0;  // A bit for each on which the result does not depend.

  Address pc() const { return branch.pc; }
  Address next() const { return branch.fall_through; }
  bool is_mark() const { return effect >= Effect::kDeclassify && effect <= Effect::kMarkPublic; }
  bool is_branch() const { return branch.kind != BranchKind::kNone; }
  // Whether its time depends on its operands.
  bool is_variable_time() const { return unit == Unit::kDivider || float_bytes; }
};

inline constexpr size_t kLongestInstruction = 15;

// Decodes the instruction at the start of `bytes`. Invalid bytes give Effect::kUnsupported.
Instruction decode(std::span<const uint8_t> bytes, Address pc);

// Intel syntax.
std::string disassemble(std::span<const uint8_t> bytes, Address pc);

}  // namespace seqct
