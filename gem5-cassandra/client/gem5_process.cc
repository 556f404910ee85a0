#include "gem5-cassandra/client/gem5_process.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include <map>
#include <system_error>
#include <utility>

namespace seqct {
namespace {

// gem5 is usually linked with tcmalloc, which gives freed pages back to the kernel. That zeroes
// them without a write, so the plug-in's rewind could not restore them.
char keep_freed_pages[] = "TCMALLOC_DISABLE_MEMORY_RELEASE=1";

int checked(int result) {
  if (result < 0) throw std::system_error(errno, std::generic_category(), "cannot start gem5");
  return result;
}

}  // namespace

std::shared_ptr<Gem5Process> Gem5Process::running(const Command& command) {
  static std::map<Command, std::weak_ptr<Gem5Process>> all;
  std::shared_ptr<Gem5Process> process = all[command].lock();
  if (process && process->is_usable()) return process;
  process = std::make_shared<Gem5Process>(command);
  if (!Channel(process->socket_).receive_run())
    throw std::invalid_argument("gem5 did not start" + process->last_words());
  all[command] = process;
  return process;
}

Gem5Process::Gem5Process(Command command)
    : log_(checked(memfd_create("gem5", MFD_CLOEXEC))), parent_(getpid()) {
  std::vector<char*> arguments, environment{keep_freed_pages};
  for (std::string& argument : command) arguments.push_back(argument.data());
  arguments.push_back(nullptr);
  for (char** variable = environ; *variable; ++variable) environment.push_back(*variable);
  environment.push_back(nullptr);
  int ends[2];
  checked(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  process_ = checked(fork());
  if (process_ == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    dup2(ends[1], STDIN_FILENO);
    dup2(log_, STDOUT_FILENO);
    dup2(log_, STDERR_FILENO);
    execve(arguments[0], arguments.data(), environment.data());
    _exit(127);
  }
  close(ends[1]);
  socket_ = ends[0];
}

Gem5Process::~Gem5Process() {
  if (getpid() == parent_) {
    kill(process_, SIGKILL);
    waitpid(process_, nullptr, 0);
  }
  close(socket_);
  close(log_);
}

bool Gem5Process::is_usable() const { return !dead_ && getpid() == parent_; }

std::optional<HardwareRun> Gem5Process::ask(const std::shared_ptr<const Request>& load,
                                            const Request& request) {
  const Channel channel(socket_);
  if (std::exchange(loaded_, load) != load && !channel.send(*load)) return std::nullopt;
  if (ftruncate(log_, 0) != 0 || lseek(log_, 0, SEEK_SET) != 0) return std::nullopt;
  return channel.send(request) ? channel.receive_run() : std::nullopt;
}

HardwareRun Gem5Process::run(const std::shared_ptr<const Request>& load, const Request& request) {
  std::optional<HardwareRun> reply = ask(load, request);
  dead_ = !reply;
  if (dead_) reply = HardwareRun{{{Ending::Kind::kCrash, 0, "gem5 died"}}};
  Ending& ending = reply->outcome.ending;
  if (ending.kind == Ending::Kind::kCrash) ending.detail += last_words();
  return std::move(*reply);
}

// The line in which gem5 says why it stopped.
std::string Gem5Process::last_words() const {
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

}  // namespace seqct
