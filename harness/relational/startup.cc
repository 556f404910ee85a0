#include "harness/relational/startup.h"

#include <set>
#include <utility>

#include "contracts/inputs.h"

namespace seqct {
namespace {

// The entry function returns here instead of to its caller, so that no path, right or wrong, runs
// on into code that is not under test.
constexpr Range kExitPage{0x7000'0000'0000, 0x7000'0000'1000};

// Public inputs may lead down other paths.
int runs_to_explore(const Program& program) {
  return std::ranges::count(program.slots, Secrecy::kPublic, &Slot::secrecy) ? 16 : 1;
}

class Idle : public Driver {
  void step(const Step&) override {}
};

// Turns the buffers that start-up marks into slots, and notes which secrets it reads.
class StartUpWatcher : public Driver {
 public:
  StartUpWatcher(const Machine& machine, std::vector<Range> secrets)
      : machine_(machine), unread_(std::move(secrets)) {}

  std::vector<Slot> slots;
  std::vector<Address> read_early;

 private:
  void step(const Step& step) override {
    for (const Access& access : step.accesses) {
      if (access.reads) note_read(access.range());
    }
    if (!step.instruction.is_mark()) return;
    const Range range = machine_.marked();
    std::erase_if(slots, [&](const Slot& slot) {
      return slot.address >= range.begin && slot.range().end <= range.end;
    });
    if (step.instruction.effect == Effect::kDeclassify || !range.size()) return;
    const bool secret = step.instruction.effect == Effect::kMarkSecret;
    slots.push_back({range.begin, static_cast<uint32_t>(range.size()),
                     secret ? Secrecy::kSecret : Secrecy::kPublic});
    if (secret) unread_.push_back(range);
  }

  void note_read(Range range) {
    std::erase_if(unread_, [&](Range secret) {
      if (secret.overlaps(range)) read_early.push_back(secret.begin);
      return secret.overlaps(range);
    });
  }

  const Machine& machine_;
  std::vector<Range> unread_;
};

class SecretWatcher : public Driver {
 public:
  explicit SecretWatcher(Machine& machine) : machine_(machine) {
    for (const Slot& slot : machine.program().slots) {
      saw_a_secret_ |= slot.secrecy != Secrecy::kPublic;
      if (slot.secrecy == Secrecy::kSecret && !slot.in_register) unread_.push_back({slot.range()});
    }
  }

  bool saw_a_secret() const { return saw_a_secret_; }
  bool is_done() const { return saw_a_secret_ && unread_.empty(); }

  void run(const Input& input) {
    for (Secret& secret : unread_) secret.bytes.assign(secret.range.size(), kFresh);
    machine_.run(input, *this);
    for (Secret& secret : unread_) {
      secret.replaced =
          std::max<uint64_t>(secret.replaced, std::ranges::count(secret.bytes, kReadBack));
    }
  }

  std::vector<UnreadSecret> unread() const {
    std::vector<UnreadSecret> result;
    for (const Secret& secret : unread_) result.push_back({secret.range.begin, secret.replaced});
    return result;
  }

 private:
  enum State : uint8_t { kFresh, kOverwritten, kReadBack };

  struct Secret {
    Range range;
    std::vector<State> bytes;
    uint64_t replaced = 0;

    std::span<State> within(Range other) {
      if (!range.overlaps(other)) return {};
      const Address begin = std::max(range.begin, other.begin);
      return {&bytes[begin - range.begin], std::min(range.end, other.end) - begin};
    }
  };

  void step(const Step& step) override {
    for (const Access& access : step.accesses) {
      if (access.reads) reading(access.range());
    }
    for (const Access& access : step.accesses) {
      if (access.writes) writing(access.range());
    }
    saw_a_secret_ |= step.instruction.effect == Effect::kMarkSecret;
    if (is_done()) machine_.finish(Ending::Kind::kFinished, {});
  }

  void reading(Range range) {
    for (Secret& secret : unread_) {
      std::ranges::replace(secret.within(range), kOverwritten, kReadBack);
    }
    std::erase_if(unread_,
                  [&](Secret& secret) { return std::ranges::count(secret.within(range), kFresh); });
  }

  void writing(Range range) override {
    for (Secret& secret : unread_) std::ranges::replace(secret.within(range), kFresh, kOverwritten);
  }

  Machine& machine_;
  std::vector<Secret> unread_;
  bool saw_a_secret_ = false;
};

class CryptoFinder : public Driver {
 public:
  CryptoFinder(Machine& machine, std::vector<Range> functions)
      : machine_(machine), functions_(std::move(functions)) {
    std::ranges::sort(functions_, {}, &Range::begin);
  }

  // Adds `function` and whatever it reaches through direct branches.
  void add(Range function) {
    for (std::vector<Range> pending{function}; !pending.empty();) {
      const Range range = pending.back();
      pending.pop_back();
      if (!found_.emplace(range.begin, range.end).second) continue;
      for (Address pc = range.begin; pc < range.end;) {
        const Instruction* instruction = machine_.instruction_at(pc);
        if (!instruction) break;
        if (const Range* callee = function_at(instruction->branch.encoded_target)) {
          pending.push_back(*callee);
        }
        pc = instruction->next();
      }
    }
  }

  Outcome run(const Input& input, std::span<const Range> chosen) {
    chosen_ = chosen;
    frame_ = 0;
    return machine_.run(input, *this);
  }

  std::vector<Range> found() const {
    std::vector<Range> ranges;
    for (const auto& [begin, end] : found_) ranges.push_back({begin, end});
    return merged(std::move(ranges));
  }

 private:
  const Range* function_at(Address pc) const {
    const auto after = std::ranges::upper_bound(functions_, pc, {}, &Range::begin);
    return after != functions_.begin() && after[-1].contains(pc) ? &after[-1] : nullptr;
  }

  // Everything counts from entering a chosen function until its frame is popped.
  void step(const Step& step) override {
    const Instruction& instruction = step.instruction;
    if (!frame_ && covers(chosen_, instruction.pc())) frame_ = machine_.read(kRsp);
    if (!frame_ || current_.contains(instruction.pc())) return;
    const Range* function = function_at(instruction.pc());
    add(current_ = function ? *function : Range{instruction.pc(), instruction.next()});
  }

  void branched(const Instruction& branch, Address) override {
    if (branch.branch.kind == BranchKind::kReturn && machine_.read(kRsp) > frame_) frame_ = 0;
  }

  Machine& machine_;
  std::vector<Range> functions_;
  std::span<const Range> chosen_;
  std::set<std::pair<Address, Address>> found_;
  Range current_;
  Address frame_ = 0;
};

}  // namespace

Started start_up(const Boot& boot) {
  Linux kernel(boot.files);
  Machine machine(kernel);
  machine.load(boot.process);
  StartUpWatcher watcher(machine, boot.secrets);
  Started started{machine.run({}, watcher).ending};
  started.load_addresses = kernel.load_addresses();
  if (!started.ending.finished()) return started;

  machine.map({kExitPage, false, true});
  machine.write(machine.read(kRsp), {reinterpret_cast<const uint8_t*>(&kExitPage.begin), 8});
  started.program = machine.snapshot();
  started.program.exit = kExitPage.begin;
  started.program.slots = watcher.slots;
  started.read_early = watcher.read_early;
  return started;
}

std::vector<UnreadSecret> unread_secrets(const Program& program, uint64_t seed) {
  Linux kernel;
  Machine machine(kernel);
  machine.load(program);
  SecretWatcher watcher(machine);
  Random random(seed);
  for (int run = 0; run < runs_to_explore(program); ++run) {
    watcher.run(random_input(program, random));
    if (watcher.is_done()) break;
  }
  if (!watcher.saw_a_secret()) {
    throw std::invalid_argument("nothing is secret: the entry function never reached SEQCT_SECRET");
  }
  return watcher.unread();
}

uint64_t length_of(const Program& program) {
  Linux kernel;
  Machine machine(kernel);
  machine.load(program);
  Idle idle;
  return machine.run(input_in_memory(machine), idle).instructions;
}

Program advance(Program program, uint64_t instructions) {
  Linux kernel;
  Machine machine(kernel);
  const uint64_t stop_after = std::exchange(program.stop_after, instructions);
  machine.load(program);
  Idle idle;
  machine.run(input_in_memory(machine), idle);
  program.stop_after = stop_after;
  // The inputs have been used, so they must not be filled again.
  program.slots.clear();
  return machine.snapshot();
}

std::vector<Range> find_crypto(const Program& program, std::vector<Range> functions,
                               const std::vector<Range>& chosen, uint64_t seed) {
  Linux kernel;
  Machine machine(kernel);
  machine.load(program);
  CryptoFinder finder(machine, std::move(functions));
  for (Range function : chosen) finder.add(function);
  const std::vector<Range> roots = merged(chosen);
  Random random(seed);
  for (int run = 0; run < runs_to_explore(program); ++run) {
    if (!finder.run(random_input(program, random), roots).ending.finished()) break;
  }
  return finder.found();
}

}  // namespace seqct
