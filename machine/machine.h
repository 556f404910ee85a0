// Runs a program on Unicorn one instruction at a time, under the control of a Driver that can send
// it down wrong paths and take it back. The contract models and the embedded core are Drivers.
#pragma once

#include <exception>
#include <map>
#include <optional>

#include "machine/emulator.h"
#include "machine/memory.h"
#include "machine/program.h"
#include "machine/requests.h"
#include "machine/step.h"

namespace seqct {

class Machine;

// Memory that got its value, or its secrecy, from outside the program.
struct Fill {
  enum class Kind : uint8_t { kConstant, kPublic, kSecret };

  Range range;
  Kind kind;
  bool is_random = false;
  std::optional<size_t> draw;  // Where its bytes are among the run's draws of that kind.
};

class Driver {
 public:
  virtual ~Driver() = default;

  // The instruction executes afterwards, unless this call jumps, rolls back or finishes.
  virtual void step(const Step& step) = 0;
  // A branch has executed, and the machine stands at `target`.
  virtual void branched(const Instruction& /*branch*/, Address /*target*/) {}
  // A wrong path cannot go on at `pc`. A driver that takes checkpoints must roll back here.
  virtual void dead_end(Address /*pc*/) {}
  // The right path is about to end, or to be skipped. A driver may still roll back to a bookmark.
  virtual void ending() {}
  // A system call or a mark is about to write to `range`.
  virtual void writing(Range /*range*/) {}
  // In place of `step`, for what comes before the observed call, between calls, or is skipped.
  virtual void unobserved(const Step& /*step*/) {}
  // A call of the entry function begins that is not the first, or a skipped stretch has ended.
  virtual void entered() {}
  // A stretch is about to be skipped. If it has been before, Machine::land saves running it.
  virtual void skipping(const Repeat& /*repeat*/) {}
  // What `rdtsc` returns.
  virtual uint64_t timestamp() { return 0; }
};

class Kernel {
 public:
  virtual ~Kernel() = default;

  // Carries out the system call that `machine` stands at. May end the run.
  virtual void call(Machine& machine) = 0;
};

class Machine {
 public:
  struct Landing;

  explicit Machine(Kernel& kernel);
  Machine(const Machine&) = delete;

  // `program` must outlive its runs. Throws std::invalid_argument if the host cannot run it.
  void load(const Program& program);
  // Every run starts from the loaded state. Memory and registers stay as the run left them.
  Outcome run(const Input& input, Driver& driver);

  // After a run that finished: lets the caller go on, unobserved. Finishes if it calls again.
  Ending run_caller();

  const Program& program() const { return *program_; }
  const Memory& memory() const { return memory_; }
  Registers registers() const;
  uint64_t read(Gpr reg) const { return emulator_.read(reg); }
  Address thread_base() const { return thread_base_; }
  // Of a general, vector or mask register, numbered as in Slice.
  RegisterValue value_of(uint8_t reg) const { return emulator_.value_of(reg); }
  std::array<uint8_t, 10> x87_value(int index) const { return emulator_.x87_value(index); }
  // Null where there is no code.
  const Instruction* instruction_at(Address pc) { return code_.at(pc); }
  // Whether the program can rewrite some of its code.
  bool has_writable_code() const { return has_writable_code_; }
  std::string disassemble_at(Address pc) const;
  // The memory that the mark at which the machine stands is about.
  Range marked() const {
    return request_ ? request_->range : Range{read(kRdi), read(kRdi) + read(kRsi)};
  }
  // The memory that the request at which the machine stands says holds no secret.
  Range asserted() const { return request_ ? request_->asserted : Range{}; }
  // The loaded program, but starting from where the last run ended.
  Program snapshot() const;
  uint64_t thread() const { return thread_; }  // The one that is running.
  // Whether the run has marked or drawn a secret.
  bool marked_secret() const { return marked_secret_; }
  // These are of the current run, or else the last.
  // Whether a mark or a secret draw has given it values that are not the program's own.
  bool drew_values() const { return drew_values_; }
  const std::vector<Fill>& fills() const { return fills_; }
  const Bytes& secret_draws() const { return secret_draws_; }
  const Bytes& public_draws() const { return public_draws_; }
  uint64_t call() const { return call_; }                  // The latest to have begun.
  uint64_t instructions() const { return instructions_; }  // Of the right path.
  bool is_between_calls() const { return stop_ != exit_; }
  // Until it is set to null again, `listener` gets the unobserved steps in place of the driver.
  void overhear(Driver* listener) { listener_ = listener; }
  // Likewise, `tap` gets every step on any path, before the driver does. It must only look.
  void tap(Driver* tap) { tap_ = tap, plain_until_ = 0; }
  // The values that the last run declassified.
  const Bytes& declassified() const { return declassified_; }

  // For drivers. Everything between a checkpoint and its rollback is a wrong path.
  void checkpoint();
  // A checkpoint that begins no wrong path. None may be held over a system call or a mark.
  void bookmark();
  // Checkpoints and bookmarks are numbered together, from the oldest. This ends all from `index`
  // on.
  void rollback(size_t index);
  void rollback() { rollback(checkpoints_.size() - 1); }
  // Gives up a bookmark, and keeps what has been done since.
  void release(size_t index);
  size_t depth() const { return depth_; }
  [[gnu::noinline]] void jump(Address pc);
  void write(Address address, std::span<const uint8_t> bytes);
  void finish(Ending::Kind kind, std::string detail = {});

  // Where a skipped stretch has led, unless the kernel had a part in that, or code can change.
  std::optional<Landing> landing() const;
  // For `skipping` that stretch again, on the same input.
  void land(const Landing& landing);

  // For the kernel.
  void write(Gpr reg, uint64_t value) { emulator_.write(reg, value); }
  void give(Address address, std::span<const uint8_t> bytes);
  // Random bytes. They are secret if the program says so, and they are `for_secrets`.
  void give_random(Range range, bool for_secrets);
  void set_thread_base(Address address);
  // Replaces what it overlaps, and lasts beyond the run.
  void map(const Region& region, std::span<const uint8_t> bytes = {});
  // Adds the region's permissions to what is mapped there, until the next run.
  void permit(const Region& region);
  // Maps zeroed memory where there is none, until the next run.
  void add(const Region& region);
  Heap& heap() { return heap_; }
  uint64_t& clock() { return clock_; }
  // As they will be when the system call returns, but for its result.
  Registers registers_after_call() const;
  // The system call returns into another thread.
  void switch_to(uint64_t thread, Registers registers) {
    next_thread_ = {thread, std::move(registers)};
  }

 private:
  struct Checkpoint {
    Address pc;
    size_t undo_size;
    size_t depth;
    uint64_t instructions;
  };
  struct Undo {
    Range range;
    size_t offset;
  };

  // Stands in for the run's driver while nothing is observed.
  struct Unobserved : Driver {
    Driver* listener = nullptr;
    uint64_t time = 0;

    void step(const Step& step) override { listener->unobserved(step); }
    uint64_t timestamp() override { return ++time; }
  };

  static void hook(uc_engine*, uint64_t pc, uint32_t, void* self);
  void run_to_an_ending();
  void arrive(Address pc);
  bool report_branch(Address target);
  [[gnu::noinline]] bool may_run(const Instruction*& instruction);
  [[gnu::noinline]] bool may_take(const Step& step);
  uint64_t next_edge_of_a_skip() const;
  void cross_edge_of_a_skip();
  void locate_accesses(Step& step) const;
  void after_interruption();
  void finish_block();
  void cannot_continue(Ending::Kind kind, std::string detail);
  Address address_of(const MemoryOperand& operand) const;
  void execute(const Step& step);
  [[gnu::noinline]] void emulate(const Instruction& instruction);
  void return_from_call();
  void leave_call();
  void enter_call();
  void choose_driver();
  bool is_fresh() const { return call_ >= program_->calls.fresh_from; }
  void fill_slots();
  void fill_marked(Effect mark);
  void draw(Fill fill, Bytes bytes);
  void declassify();
  void charge(uint64_t bytes);
  void prepare_write(Range range);
  [[gnu::noinline]] void log_undo(Range range);
  void remap(std::vector<Memory::Area> areas);
  [[gnu::noinline]] void forget_code(Range range);

  Kernel& kernel_;
  Memory memory_;
  DecodedCode code_{memory_};
  Emulator emulator_;
  Emulator::Context loaded_;
  std::vector<Emulator::Context> contexts_;  // One for each checkpoint, and then spare ones.
  bool has_writable_code_ = false;
  const Program* program_ = nullptr;
  const Processor* processor_ = nullptr;
  std::map<Address, Instruction> secret_requests_;

  // The state of the current run.
  Driver* driver_ = nullptr;
  Driver *observer_ = nullptr, *listener_ = nullptr, *tap_ = nullptr;
  Unobserved unobserved_;
  uint64_t call_ = 0;
  Address resume_ = 0;
  Address stop_ = 0;                      // Where the call ends, or the next begins.
  Address exit_ = 0;                      // Where the current call returns to.
  std::optional<ClientRequest> request_;  // If the latest mark is one.
  uint64_t thread_ = 1, clock_ = 0;
  std::optional<std::pair<uint64_t, Registers>> next_thread_;
  const Input* input_ = nullptr;
  Address pc_ = 0;
  Address thread_base_ = 0;
  Heap heap_;
  uint64_t instructions_ = 0, limit_ = 0;
  uint64_t plain_until_ = 0;       // Before so many instructions, `may_take` has nothing to do.
  std::span<const Repeat> skips_;  // The current one, and those to come.
  bool skipping_ = false, called_kernel_ = false;  // The latter since the skip began.
  const Instruction* executing_ = nullptr;
  bool redirected_ = false;
  bool in_syscall_ = false;
  Address call_returns_to_ = 0;
  bool stale_block_ = false;  // The translation that Unicorn is running may be of other bytes.
  std::optional<std::vector<Memory::Area>> loaded_areas_;  // If the run has changed them.
  std::optional<Ending> ending_;
  std::exception_ptr exception_;
  std::vector<Checkpoint> checkpoints_;
  size_t depth_ = 0;
  std::vector<Undo> undo_;
  Bytes undo_bytes_;
  Bytes declassified_;
  Bytes secret_draws_, public_draws_;
  std::vector<Fill> fills_;
  uint64_t marks_ = 0, random_draws_ = 0;
  bool marked_secret_ = false, drew_values_ = false;
};

struct Machine::Landing {
  Emulator::Context context;
  std::vector<Contents> lines;
  Address pc;
  uint64_t instructions, limit, marks;
  Bytes declassified, secret_draws, public_draws;
  std::vector<Fill> fills;
  bool marked_secret;
};

}  // namespace seqct
