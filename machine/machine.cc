#include "machine/machine.h"

#include <utility>

#include "machine/digest.h"
#include "machine/host_unit.h"
#include "machine/random.h"

namespace seqct {
namespace {

using enum Ending::Kind;

constexpr int kPrefetchDistance = 4;

int64_t sign_extend(uint64_t value, int bytes) {
  return static_cast<int64_t>(value << (64 - 8 * bytes)) >> (64 - 8 * bytes);
}

}  // namespace

Machine::Machine(Kernel& kernel)
    : kernel_(kernel), emulator_(code_, hook, this), loaded_(emulator_.new_context()) {}

void Machine::load(const Program& program) {
  processor_ = &Processor::named(program.cpu);
  program_ = &program;
  code_.set_level(processor_->runs);
  loaded_areas_.reset();
  if (std::ranges::equal(memory_.areas(), program.regions, std::equal_to<Region>{})) {
    for (const Region& region : program.regions) {
      if (region.executable) emulator_.discard_translations(region.range);
    }
    memory_.clear();
  } else {
    remap(Memory::zeroed(program.regions));
  }
  code_.forget_all();
  for (const Contents& contents : program.contents) {
    memory_.initialise(contents.address, contents.bytes);
  }
  emulator_.reset();
  emulator_.set_registers(program.registers);
  set_thread_base(program.registers.fs_base);
  emulator_.save(loaded_);
}

void Machine::remap(std::vector<Memory::Area> areas) {
  for (const Memory::Area& old : memory_.areas()) {
    if (std::ranges::count(areas, old)) continue;
    if (old.executable) {
      emulator_.discard_translations(old.range);
      code_.remove_area(old.range);
    }
    emulator_.unmap(old.range);
  }
  has_writable_code_ = false;
  plain_until_ = 0;
  for (const Memory::Area& area : areas) {
    has_writable_code_ |= area.writable && area.executable;
    if (std::ranges::count(memory_.areas(), area)) continue;
    emulator_.map(area);
    if (area.executable) code_.add_area(area.range);
  }
  memory_.set_areas(std::move(areas));
}

void Machine::map(const Region& region, std::span<const uint8_t> bytes) {
  std::vector<Memory::Area> areas = memory_.cut_at(region.range);
  std::erase_if(areas, [&](const Region& old) { return old.range.overlaps(region.range); });
  areas.push_back(Memory::Area::zeroed(region));
  remap(std::move(areas));
  loaded_areas_.reset();
  memory_.initialise(region.range.begin, bytes);
}

void Machine::permit(const Region& region) {
  std::vector<Memory::Area> areas = memory_.cut_at(region.range);
  bool changed = false;
  for (Memory::Area& area : areas) {
    if (!area.range.overlaps(region.range)) continue;
    changed |= region.writable > area.writable || region.executable > area.executable;
    area.writable |= region.writable;
    area.executable |= region.executable;
  }
  if (!changed) return;
  if (!loaded_areas_) loaded_areas_ = memory_.areas();
  remap(std::move(areas));
}

void Machine::add(const Region& region) {
  std::vector<Memory::Area> areas = memory_.areas();
  std::vector<Range> taken{{region.range.end, region.range.end}};
  for (const Region& area : areas) {
    if (area.range.overlaps(region.range)) taken.push_back(area.range);
  }
  for (Address begin = region.range.begin; Range each : merged(std::move(taken))) {
    if (begin < each.begin)
      areas.push_back(
          Memory::Area::zeroed({{begin, each.begin}, region.writable, region.executable}));
    begin = each.end;
  }
  if (areas.size() == memory_.areas().size()) return;
  if (!loaded_areas_) loaded_areas_ = memory_.areas();
  remap(std::move(areas));
}

// Call before `range` changes. Unicorn would notice the program's own stores, but not ours.
void Machine::forget_code(Range range) {
  if (!has_writable_code_) return;
  const Range forgotten = code_.forget(range);
  for (const Memory::Area& area : memory_.areas()) {
    if (!area.executable || !area.range.overlaps(forgotten)) continue;
    emulator_.discard_translations(
        {std::max(area.range.begin, forgotten.begin), std::min(area.range.end, forgotten.end)});
    stale_block_ = true;
  }
}

Outcome Machine::run(const Input& input, Driver& driver) {
  observer_ = &driver;
  input_ = &input;
  unobserved_.listener = listener_ ? listener_ : &driver;
  unobserved_.time = call_ = 0;
  resume_ = program_->calls.resume;
  stop_ = exit_ = program_->exit;
  choose_driver();
  if (has_writable_code_) {
    for (Range line : memory_.changed_lines()) forget_code(line);
  }
  memory_.reset();
  if (loaded_areas_) remap(*std::exchange(loaded_areas_, std::nullopt));
  emulator_.restore(loaded_);
  thread_base_ = program_->registers.fs_base;
  Registers start = program_->registers;
  for_each_slot(program_->slots, input.bytes, [&](const Slot& slot, auto bytes) {
    if (!is_fresh()) return;
    if (slot.in_register) {
      set_register(start, slot, bytes);
      emulator_.set_register(slot.address, start);
    } else {
      forget_code(slot.range());
      memory_.initialise(slot.address, bytes);
    }
  });
  pc_ = program_->registers.pc;
  heap_ = program_->heap;
  clock_ = program_->clock;
  thread_ = 1;
  next_thread_.reset();
  instructions_ = 0;
  limit_ = program_->instruction_limit;
  plain_until_ = 0;
  skips_ = program_->skipped;
  skipping_ = false;
  executing_ = nullptr;
  in_syscall_ = stale_block_ = false;
  ending_.reset();
  checkpoints_.clear();
  depth_ = 0;
  undo_.clear();
  undo_bytes_.clear();
  declassified_.clear();
  secret_draws_.clear();
  public_draws_.clear();
  fills_.clear();
  marks_ = random_draws_ = 0;
  marked_secret_ = drew_values_ = false;

  run_to_an_ending();
  return {*ending_, instructions_, digest_of(registers()) + memory_.digest_of_changes()};
}

Ending Machine::run_caller() {
  struct : Driver {
    void step(const Step&) override {}
  } idle;
  unobserved_.listener = &idle;
  driver_ = &unobserved_;
  pc_ = resume_;
  stop_ = exit_ = program_->registers.pc;
  ending_.reset();
  run_to_an_ending();
  return *ending_;
}

void Machine::run_to_an_ending() {
  while (!ending_) {
    emulator_.run(pc_);
    if (exception_) std::rethrow_exception(std::exchange(exception_, nullptr));
    if (!ending_) after_interruption();
  }
}

// An exception must not unwind through translated code.
[[gnu::flatten]] void Machine::hook(uc_engine*, uint64_t pc, uint32_t, void* self) {
  auto& machine = *static_cast<Machine*>(self);
  try {
    machine.arrive(pc);
  } catch (...) {
    machine.exception_ = std::current_exception();
    machine.emulator_.stop();
    machine.redirected_ = true;
  }
  if (machine.redirected_) [[unlikely]] {
    machine.emulator_.leave_hook();
  }
}

// Returns whether the machine still stands at `target`.
bool Machine::report_branch(Address target) {
  pc_ = target;
  redirected_ = false;
  const Instruction* previous = std::exchange(executing_, nullptr);
  if (previous && previous->is_branch()) driver_->branched(*previous, target);
  return !redirected_;
}

void Machine::arrive(Address pc) {
  if (!report_branch(pc)) return;
  const Instruction* instruction = instruction_at(pc);
  if (!instruction || instruction->effect != Effect::kNone || pc == stop_ || stale_block_)
      [[unlikely]] {
    if (!may_run(instruction)) return;
  }

  // The instructions of a block are decoded together, and so mostly lie one after another.
  __builtin_prefetch(instruction + kPrefetchDistance);
  __builtin_prefetch(&(instruction + kPrefetchDistance)->memory);
  Step step(*instruction);
  if (!instruction->memory.empty()) locate_accesses(step);
  if (step.faults || instructions_ >= plain_until_) [[unlikely]] {
    if (!may_take(step)) return;
  }
  driver_->step(step);
  if (!redirected_) execute(step);
}

// These two hold what is rare, and end or redirect the path before they return false.
bool Machine::may_run(const Instruction*& instruction) {
  if (std::exchange(stale_block_, false)) {
    jump(pc_);
  } else if (pc_ == stop_ && is_between_calls()) {
    enter_call();
  } else if (pc_ == stop_ && resume_ && call_ < program_->calls.observed && !depth()) {
    leave_call();
  } else if (pc_ == stop_) {
    cannot_continue(kFinished, {});
  } else if (!instruction) {
    cannot_continue(kFault, "jump to an address without code");
  } else if (instruction->effect == Effect::kUnsupported ||
             (instruction->effect == Effect::kSyscall && depth())) {
    const bool lacks = instruction->level > processor_->runs && !processor_->name.empty();
    cannot_continue(
        kUnsupported,
        depth() ? "" : (lacks ? std::string(kProcessorLacks) + " " : "") + disassemble_at(pc_));
  } else if (instruction->is_request) {
    request_ = read_request(memory_, read(kRax));
    if (request_->marks_secret)
      instruction = &secret_requests_.try_emplace(pc_, request_at(pc_, true)).first->second;
  } else {
    request_.reset();
  }
  return !redirected_;
}

bool Machine::may_take(const Step& step) {
  if (tap_) tap_->step(step);
  const auto overwrites_itself = [&](const Access& access) {
    return access.writes && access.range().overlaps({pc_, step.instruction.next()});
  };
  if (!step.faults && std::ranges::any_of(step.accesses, overwrites_itself)) {
    cannot_continue(kUnsupported, "an instruction that overwrites itself");
  } else if (depth()) {
    return true;
  } else if (instructions_ == program_->stop_after) {
    finish(kFinished);
  } else if (step.faults) {
    finish(kFault, "invalid memory access by " + disassemble_at(pc_));
  } else if (instructions_ >= limit_) {
    finish(kTimeout, "still running after " + std::to_string(instructions_) + " instructions");
  } else if (instructions_ == next_edge_of_a_skip()) {
    cross_edge_of_a_skip();
  }
  plain_until_ = has_writable_code_ || tap_
                     ? 0
                     : std::min({program_->stop_after, limit_, next_edge_of_a_skip()});
  return !redirected_;
}

void Machine::locate_accesses(Step& step) const {
  const Instruction& instruction = step.instruction;
  if (instruction.repeats && !(read(kRcx) << (instruction.memory[0].narrow ? 32 : 0))) return;
  if (instruction.by_element) [[unlikely]] {
    locate_elements(step, address_of(instruction.memory[0]), emulator_);
    for (const Access& access : step.accesses)
      step.faults |= !memory_.allows(access.range(), access.writes);
    return;
  }
  for (const MemoryOperand& operand : instruction.memory) {
    const Access access{address_of(operand), operand.size, operand.reads, operand.writes};
    step.accesses.push_back(access);
    step.faults |=
        instruction.effect == Effect::kNone && !memory_.allows(access.range(), access.writes);
  }
}

Address Machine::address_of(const MemoryOperand& operand) const {
  Address address = operand.displacement;
  if (operand.base != kNoRegister) address += read(Gpr{operand.base});
  if (operand.index != kNoRegister) address += read(Gpr{operand.index}) * operand.scale;
  if (operand.bit_index != kNoRegister) {
    address += sign_extend(read(Gpr{operand.bit_index}), operand.size) >> 3 & -operand.size;
  }
  if (operand.narrow) address = static_cast<uint32_t>(address);
  return operand.thread_local_base ? address + thread_base_ : address;
}

void Machine::execute(const Step& step) {
  const Instruction& instruction = step.instruction;
  executing_ = &instruction;
  if (step.faults) return jump(instruction.next());
  instructions_ += !depth();
  if (instruction.stores) {
    for (const Access& access : step.accesses) {
      if (access.writes) prepare_write(access.range());
    }
  }
  if (instruction.effect != Effect::kNone) emulate(instruction);
  if (instruction.on_host && run_on_host(step, emulator_, memory_)) jump(instruction.next());
}

void Machine::emulate(const Instruction& instruction) {
  switch (instruction.effect) {
    case Effect::kCpuid: {
      if (!(instruction.writes & set_of(kRbx))) {  // `xgetbv`.
        write(kRax, processor_->enabled_state());
        write(kRdx, 0);
        return jump(instruction.next());
      }
      const auto values = processor_->cpuid(read(kRax), read(kRcx));
      for (int i = 0; Gpr reg : {kRax, kRbx, kRcx, kRdx}) write(reg, values[i++]);
      return jump(instruction.next());
    }
    case Effect::kTimestamp: {
      const uint64_t time = driver_->timestamp();
      write(kRax, time & 0xffff'ffff);
      write(kRdx, time >> 32);
      if (instruction.writes & set_of(kRcx)) write(kRcx, 0);
      return jump(instruction.next());
    }
    case Effect::kSyscall:  // The kernel may remap memory, which is safe only outside a hook.
      in_syscall_ = true;
      call_returns_to_ = instruction.next();
      return finish_block();
    case Effect::kDeclassify:
    case Effect::kMarkSecret:
    case Effect::kMarkPublic:
      if (depth()) return;
      if (request_ && request_->answer) write(kRdx, *request_->answer);
      // Memcheck lets a program mark its constants.
      if (!memory_.allows(marked(), !request_))
        return finish(kFault, "a mark on memory that is not writable");
      return instruction.effect == Effect::kDeclassify ? declassify()
                                                       : fill_marked(instruction.effect);
    case Effect::kFlush:
      return jump(instruction.next());
    default:
      return;
  }
}

Registers Machine::registers_after_call() const {
  Registers after = registers();
  after.pc = after.general[kRcx] = call_returns_to_;
  after.general[kR11] = Registers{}.flags;
  return after;
}

void Machine::return_from_call() {
  executing_ = nullptr;
  write(kRcx, pc_ = call_returns_to_);
  write(kR11, Registers{}.flags);
  if (!next_thread_) return;
  const auto [thread, registers] = *std::exchange(next_thread_, std::nullopt);
  thread_ = thread;
  emulator_.set_registers(registers);
  set_thread_base(registers.fs_base);
  pc_ = registers.pc;
}

// Unicorn has returned in the middle of a run.
void Machine::after_interruption() {
  if (std::exchange(in_syscall_, false)) {
    called_kernel_ = true;
    kernel_.call(*this);
    return return_from_call();
  }
  const Address pc = emulator_.pc();
  if (executing_ && executing_->pc() == pc) {  // The instruction raised an exception.
    if (!depth()) return finish(kFault, "exception raised by " + disassemble_at(pc));
    // Unicorn would take a second exception for a double fault. Its registers carry on from the
    // checkpoint, which holds no trace of the first.
    const Registers now = registers();
    emulator_.restore(contexts_[checkpoints_.size() - 1]);
    emulator_.set_registers(now);
    pc_ = executing_->next();
  } else if (report_branch(pc)) {
    cannot_continue(pc == exit_ ? kFinished : kFault, "jump to an address without code");
  }
}

void Machine::cannot_continue(Ending::Kind kind, std::string detail) {
  if (!depth()) {
    driver_->ending();
    if (!redirected_) finish(kind, std::move(detail));
    return;
  }
  driver_->dead_end(pc_);
  if (!redirected_) throw std::logic_error("a driver did not leave a dead end");
}

void Machine::finish(Ending::Kind kind, std::string detail) {
  ending_ = Ending{kind, pc_, std::move(detail)};
  finish_block();
}

void Machine::finish_block() {
  jump(pc_);  // Or Unicorn would search its translations for where it stands.
  emulator_.stop();
}

void Machine::jump(Address pc) {
  pc_ = pc;
  redirected_ = true;
  emulator_.jump(pc);
}

void Machine::checkpoint() {
  bookmark();
  ++depth_;
}

void Machine::bookmark() {
  if (contexts_.size() == checkpoints_.size()) contexts_.push_back(emulator_.new_context());
  emulator_.save(contexts_[checkpoints_.size()]);
  checkpoints_.push_back({pc_, undo_.size(), depth_, instructions_});
}

void Machine::release(size_t index) {
  const auto context = contexts_.begin() + index;
  std::rotate(context, context + 1, contexts_.begin() + checkpoints_.size());
  checkpoints_.erase(checkpoints_.begin() + index);
  // Bookmarks can overlap for a whole run, so the log is cut once most of it is of no use.
  const size_t unused = checkpoints_.empty() ? undo_.size() : checkpoints_[0].undo_size;
  if (2 * unused <= undo_.size()) return;
  const size_t bytes = unused < undo_.size() ? undo_[unused].offset : undo_bytes_.size();
  undo_.erase(undo_.begin(), undo_.begin() + unused);
  undo_bytes_.erase(undo_bytes_.begin(), undo_bytes_.begin() + bytes);
  for (Undo& undo : undo_) undo.offset -= bytes;
  for (Checkpoint& checkpoint : checkpoints_) checkpoint.undo_size -= unused;
}

void Machine::rollback(size_t index) {
  const Checkpoint checkpoint = checkpoints_[index];
  checkpoints_.resize(index);
  depth_ = checkpoint.depth;
  instructions_ = checkpoint.instructions;
  for (; undo_.size() > checkpoint.undo_size; undo_.pop_back()) {
    const Undo& undo = undo_.back();
    forget_code(undo.range);
    memory_.overwrite(undo.range.begin, std::span(undo_bytes_).subspan(undo.offset));
    undo_bytes_.resize(undo.offset);
  }
  emulator_.restore(contexts_[index]);
  executing_ = nullptr;
  jump(checkpoint.pc);
}

void Machine::prepare_write(Range range) {
  if (has_writable_code_) forget_code(range);
  memory_.remember(range);
  if (!checkpoints_.empty()) log_undo(range);
}

void Machine::log_undo(Range range) {
  const size_t offset = undo_bytes_.size();
  undo_.push_back({range, offset});
  undo_bytes_.resize(offset + range.size());
  memory_.read(range.begin, std::span(undo_bytes_).subspan(offset));
}

// One system call or mark can do the work of a million instructions, and has to pay for it.
void Machine::charge(uint64_t bytes) {
  limit_ -= std::min(limit_, bytes / 8);
  plain_until_ = 0;
}

void Machine::write(Address address, std::span<const uint8_t> bytes) {
  if (!depth()) {
    driver_->writing({address, address + bytes.size()});
    charge(bytes.size());
  }
  prepare_write({address, address + bytes.size()});
  memory_.overwrite(address, bytes);
}

void Machine::set_thread_base(Address address) {
  thread_base_ = address;
  emulator_.set_thread_base(address);
}

Registers Machine::registers() const {
  Registers registers = emulator_.registers();
  registers.fs_base = thread_base_;
  registers.pc = pc_;
  return registers;
}

Program Machine::snapshot() const {
  Program program = *program_;
  program.regions = {memory_.areas().begin(), memory_.areas().end()};
  program.contents = memory_.contents();
  program.registers = registers();
  program.heap = heap_;
  program.clock = clock_;
  return program;
}

std::string Machine::disassemble_at(Address pc) const {
  return disassemble(code_.bytes_at(pc), pc);
}

}  // namespace seqct
