#include "gem5-cassandra/client/gem5_backend.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <set>
#include <system_error>

#include "contracts/inputs.h"

namespace seqct {
namespace {

// Wrong paths run code, and read data, beside what the right path uses.
constexpr Address kNeighbourhood = 3 * kLineSize;
// No cache holds more than this many lines.
constexpr size_t kMostLines = 1 << 15;
constexpr Address kSmallContents = 8 << 10;

class UsedLines : public Driver {
 public:
  std::set<Address> code, data;

  static void add(std::set<Address>& lines, Range range) {
    for (Address line = line_of(range.begin); line < range.end && lines.size() < kMostLines;
         line += kLineSize) {
      lines.insert(line);
    }
  }

 private:
  void step(const Step& step) override {
    const Address line = line_of(step.instruction.pc());
    if (std::exchange(line_, line) != line) add(code, {line, line + kNeighbourhood});
    for (const Access& access : step.accesses) add(data, access.range());
  }

  Address line_ = 0;
};

class Interventions : public Driver {
 public:
  explicit Interventions(Machine& machine) : machine_(machine) {}

  std::vector<Intervention> record(const Input& input) {
    machine_.run(input, *this);
    return std::move(list_);
  }

 private:
  void step(const Step& step) override {
    if (std::exchange(open_, false)) {
      for (int i = 0; Gpr reg : kIntervened) list_.back().registers[i++] = machine_.read(reg);
      for (Contents& write : list_.back().writes)
        machine_.memory().read(write.address, write.bytes);
    }
    const Instruction& instruction = step.instruction;
    const Effect effect = instruction.effect;
    path_.extend(instruction.pc());
    open_ = effect == Effect::kSyscall || effect == Effect::kCpuid || instruction.is_mark();
    if (!open_) return;
    list_.push_back({.pc = instruction.pc(),
                     .next = instruction.next(),
                     .path = path_.hash,
                     .is_mark = instruction.is_mark()});
  }

  void writing(Range range) override {
    list_.back().writes.push_back({range.begin, Bytes(range.size())});
  }

  Machine& machine_;
  std::vector<Intervention> list_;
  Path path_;
  bool open_ = false;
};

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start gem5");
  return result;
}

}  // namespace

class Gem5Backend::Server {
 public:
  explicit Server(Command command) : log_(checked(memfd_create("gem5", MFD_CLOEXEC))) {
    std::vector<char*> arguments;
    for (std::string& argument : command) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    int ends[2];
    checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
    process_ = checked(fork());
    if (process_ == 0) {
      prctl(PR_SET_PDEATHSIG, SIGKILL);
      dup2(ends[1], STDIN_FILENO);
      dup2(log_, STDOUT_FILENO);
      dup2(log_, STDERR_FILENO);
      execv(arguments[0], arguments.data());
      _exit(127);
    }
    close(ends[1]);
    socket_ = ends[0];
  }

  ~Server() {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
    close(socket_);
    close(log_);
  }

  bool is_ready() const { return Channel(socket_).receive_run().has_value(); }

  std::optional<HardwareRun> run(const Request& load, const Request& request) {
    const Channel channel(socket_);
    if (!std::exchange(loaded, true) && !channel.send(load)) return std::nullopt;
    if (ftruncate(log_, 0) != 0 || lseek(log_, 0, SEEK_SET) != 0) return std::nullopt;
    return channel.send(request) ? channel.receive_run() : std::nullopt;
  }

  // The line in which gem5 says why it stopped.
  std::string last_words() const {
    std::string log(std::max<off_t>(lseek(log_, 0, SEEK_END), 0), '\0');
    if (pread(log_, log.data(), log.size(), 0) < 0) return {};
    for (std::string_view word : {"panic:", "fatal:", "Assertion", "Error:"}) {
      const size_t found = log.rfind(word);
      if (found == log.npos) continue;
      const size_t begin = log.rfind('\n', found) + 1;
      return ": " + log.substr(begin, log.find('\n', found) - begin);
    }
    return {};
  }

  bool loaded = false;

 private:
  const int log_;
  pid_t process_;
  int socket_;
};

Gem5Backend::Gem5Backend(Machine& machine, Command command, Command custom_command)
    : machine_(machine), commands_{std::move(command), std::move(custom_command)} {}

Gem5Backend::~Gem5Backend() = default;

void Gem5Backend::load(const Program& program, const TraceSet& traces) {
  UsedLines used;
  for (const Slot& slot : program.slots) {
    if (!slot.in_register) UsedLines::add(used.data, slot.range());
  }
  Random random(0);
  machine_.run(random_input(program, random), used);
  for (const Contents& contents : program.contents) {
    if (contents.bytes.size() > kSmallContents) continue;
    const bool code = machine_.memory().find(contents.address)->executable;
    UsedLines::add(code ? used.code : used.data,
                   {contents.address, contents.address + contents.bytes.size()});
  }
  load_.load = {
      program, traces, {used.code.begin(), used.code.end()}, {used.data.begin(), used.data.end()}};
  for (auto& server : servers_) {
    if (server) server->loaded = false;
  }
}

HardwareRun Gem5Backend::run(const Input& input, const Experiment& experiment) {
  const bool custom = experiment.design == &Design::custom();
  std::unique_ptr<Server>& server = servers_[custom];
  if (!server) {
    auto started = std::make_unique<Server>(commands_[custom]);
    if (!started->is_ready())
      throw std::invalid_argument("gem5 did not start" + started->last_words());
    server = std::move(started);
  }
  const Request request{.run = RunRequest{input, std::string(experiment.design->name),
                                          std::string(experiment.observer->name), experiment.start,
                                          experiment.kept, experiment.outputs,
                                          Interventions(machine_).record(input)}};
  const std::optional<HardwareRun> reply = server->run(load_, request);
  HardwareRun run = reply.value_or(HardwareRun{{{Ending::Kind::kCrash, 0, "gem5 died"}}});
  if (run.outcome.ending.kind == Ending::Kind::kCrash) {
    run.outcome.ending.pc = machine_.program().registers.pc;
    run.outcome.ending.detail += server->last_words();
  }
  if (!reply) server.reset();
  return run;
}

}  // namespace seqct
