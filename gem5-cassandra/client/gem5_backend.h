// The gem5 backend, as seqct sees it: a long-lived gem5 process at the other end of a socket.
#pragma once

#include <memory>

#include "gem5-cassandra/client/protocol.h"
#include "machine/machine.h"

namespace seqct {

class Gem5Backend : public Backend {
 public:
  using Command = std::vector<std::string>;

  // `command` starts gem5 with our CPU, and `custom_command` with that of Design::custom. Each is
  // given the socket as standard input. `machine` holds the loaded program.
  Gem5Backend(Machine& machine, Command command, Command custom_command);
  ~Gem5Backend() override;

  void load(const Program& program, const TraceSet& traces) override;
  HardwareRun run(const Input& input, const Experiment& experiment) override;

 private:
  class Server;

  Machine& machine_;
  std::array<Command, 2> commands_;
  std::array<std::unique_ptr<Server>, 2> servers_;
  Request load_;
};

}  // namespace seqct
