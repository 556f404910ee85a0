#include "gem5-cassandra/plugin/server.h"

#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <cstring>

#include "gem5-cassandra/plugin/microcode.h"
#include "gem5-cassandra/plugin/rewind.h"

namespace seqct {
namespace {

// Not 0, with which gem5 itself may exit while a request is unanswered.
constexpr int kServed = 90, kStateSurvived = 91;
constexpr uint64_t kCasesBeforeCheck = 16, kCasesBetweenChecks = 256;

HardwareRun crash(const std::string& why) { return {{{Ending::Kind::kCrash, 0, why}}}; }

uint64_t fingerprint_of(const HardwareRun& run) {
  return combine(combine(run.trace.digest, run.outcome.digest), run.counters.cycles);
}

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
  if (WIFEXITED(status) && WEXITSTATUS(status) == kStateSurvived) {
    return "gem5 kept state from one case to the next";
  }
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
  auto* predictor = dynamic_cast<CassandraPredictor*>(&predictor_of(cpu));
  const auto run = [&](const RunRequest& each) {
    return new HardwareRun((new Watcher(cpu, caches, predictor, guest, load, each))->run());
  };
  if (!can_rewind()) {
    for (;; request = receive()) {
      const auto failure = in_child([&] { channel.send(*run(*request)); });
      if (failure) channel.send(crash(*failure));
      delete request;
      if (channel.program_is_over()) return;
    }
  }
  remember_memory();
  // The first case runs in a fresh fork, so running it again shows any state that has survived.
  const RunRequest& first = *request;
  uint64_t fresh = 0;
  for (uint64_t done = 0; !done || !channel.program_is_over(); ++done) {
    const HardwareRun& result = *run(done ? *receive() : first);
    if (!done) fresh = fingerprint_of(result);
    channel.send(result);
    rewind_memory();
    if (done % kCasesBetweenChecks != kCasesBeforeCheck || channel.program_is_over()) continue;
    const bool survived = fingerprint_of(*run(first)) != fresh;
    rewind_memory();
    // The next case is the one that is reported as lost.
    if (survived) receive(), _exit(kStateSurvived);
  }
}

}  // namespace

void serve(int socket, Cpu& cpu, const Caches& caches, bool false_dependencies) {
  // On the heap, which is rewound.
  const auto microcode = false_dependencies
                             ? nullptr
                             : std::make_unique<Microcode>(
                                   cpu, !dynamic_cast<CassandraPredictor*>(&predictor_of(cpu)));
  // gem5's handlers would print a backtrace for each crash, which takes longer than a case.
  for (int signal : {SIGABRT, SIGSEGV, SIGINT}) std::signal(signal, SIG_DFL);
  const Channel channel(socket);
  channel.send(HardwareRun{});  // Says that gem5 has started.
  while (const std::optional<Request> request = channel.receive_request()) {
    while (const auto failure =
               in_child([&] { serve_program(channel, cpu, caches, request->load.value()); })) {
      if (!channel.send(crash(*failure))) return;
    }
  }
}

}  // namespace seqct
