#include "gem5-cassandra/plugin/server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "gem5-cassandra/plugin/rewind.h"

namespace seqct {
namespace {

// Not 0, with which gem5 itself may exit while a request is unanswered.
constexpr int kServed = 90;

// Returns how the child ended, or nothing if it succeeded.
template <typename Work>
std::optional<std::string> in_child(Work work) noexcept {
  const pid_t child = fork();
  if (child < 0) return "gem5 could not fork";
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    work();
    _exit(kServed);
  }
  int status;
  while (waitpid(child, &status, 0) < 0) {
  }
  if (WIFEXITED(status) && WEXITSTATUS(status) == kServed) return std::nullopt;
  if (!WIFSIGNALED(status)) return "gem5 exited with status " + std::to_string(WEXITSTATUS(status));
  return WTERMSIG(status) == SIGPROF ? "gem5 hung"
                                     : std::string("gem5 died: ") + strsignal(WTERMSIG(status));
}

// Whatever goes wrong here does so with a request unanswered.
void serve_program(const Channel& channel, Cpu& cpu, const Caches& caches,
                   const LoadRequest& load) {
  if (channel.program_is_over()) return;
  // Nothing here is destroyed: it is rewound, or the process ends.
  const auto receive = [&] {
    return new RunRequest(channel.receive_request().value().run.value());
  };
  const RunRequest* request = receive();
  Guest& guest = *new Guest(cpu, load);
  auto* predictor = dynamic_cast<CassandraPredictor*>(cpu.fetch.branchPred);
  remember_memory();
  while (true) {
    channel.send((new Watcher(cpu, caches, predictor, guest, load, *request))->run());
    rewind_memory();
    if (channel.program_is_over()) return;
    request = receive();
  }
}

}  // namespace

void serve(int socket, Cpu& cpu, const Caches& caches) {
  // gem5's handlers would print a backtrace for each crash, which takes longer than a case.
  for (int signal : {SIGABRT, SIGSEGV, SIGINT}) std::signal(signal, SIG_DFL);
  const Channel channel(socket);
  channel.send(HardwareRun{});  // Says that gem5 has started.
  while (const std::optional<Request> request = channel.receive_request()) {
    while (const auto failure =
               in_child([&] { serve_program(channel, cpu, caches, request->load.value()); })) {
      if (!channel.send(HardwareRun{{{Ending::Kind::kCrash, 0, *failure}}})) return;
    }
  }
}

}  // namespace seqct
