// The gem5 backend, as seqct sees it: a long-lived gem5 process at the other end of a socket.
#pragma once

#include <memory>

#include "gem5-cassandra/client/gem5_process.h"
#include "machine/machine.h"

namespace seqct {

class Gem5Backend : public Backend {
 public:
  using Command = Gem5Process::Command;

  // `command` starts gem5 with our CPU, and `custom_command` with that of Design::custom.
  // `machine` holds the loaded program.
  Gem5Backend(Machine& machine, Command command, Command custom_command);

  void load(const Program& program, const TraceSet& traces) override;
  HardwareRun run(const Input& input, const Experiment& experiment) override;

 private:
  Machine& machine_;
  std::array<Command, 2> commands_;
  std::array<std::shared_ptr<Gem5Process>, 2> processes_;
  std::shared_ptr<const Request> load_;
};

}  // namespace seqct
