// A long-lived gem5 at the other end of a socket, which is its standard input.
#pragma once

#include <sys/types.h>

#include <memory>

#include "gem5-cassandra/client/protocol.h"

namespace seqct {

class Gem5Process {
 public:
  using Command = std::vector<std::string>;

  // Starting gem5 takes as long as hundreds of cases, so all the users of a command share one.
  // Throws std::invalid_argument if it does not start.
  static std::shared_ptr<Gem5Process> running(const Command& command);

  explicit Gem5Process(Command command);
  Gem5Process(const Gem5Process&) = delete;
  ~Gem5Process();

  // Not once it has died, nor in a fork of its parent, whose answers the fork would take.
  bool is_usable() const;
  // If gem5 dies, the run ends in a crash.
  HardwareRun run(const std::shared_ptr<const Request>& load, const Request& request);

 private:
  std::optional<HardwareRun> ask(const std::shared_ptr<const Request>& load,
                                 const Request& request);
  std::string last_words() const;

  const int log_;
  const pid_t parent_;
  pid_t process_;
  int socket_;
  bool dead_ = false;
  std::shared_ptr<const Request> loaded_;
};

}  // namespace seqct
