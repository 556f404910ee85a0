// What seqct and its plug-in say to each other over a socket.
#pragma once

#include <optional>

#include "hardware/backend/backend.h"
#include "hardware/backend/core_config.h"

namespace seqct {

struct LoadRequest {
  Program program;
  TraceSet traces;
  // On a design of the user's own, the start state applies to these lines only.
  std::vector<Address> code_lines, data_lines;
  std::vector<Address> instructions;  // Some of those that run, to be decoded once for all cases.
};

inline constexpr std::array kIntervened = {kRax, kRcx, kRdx, kRbx, kR11};

// A system call, `cpuid` or mark. gem5 does not carry these out: it takes their results
// from the model. So nothing that a victim asks for reaches the host.
struct Intervention {
  Address pc;
  Address next;
  uint64_t path;                                       // A Path's hash, up to and including it.
  std::array<uint64_t, kIntervened.size()> registers;  // Afterwards.
  std::vector<Contents> writes;
  bool is_mark;
};

// Identifies the sequence of instructions up to a point. A `rep` counts once.
struct Path {
  uint64_t hash = 0;
  Address last = 0;

  void extend(Address pc) {
    if (pc != last) hash = combine(hash, last = pc);
  }
};

struct RunRequest {
  Input input;
  std::string design, observer;
  StartState start;
  Block kept;
  std::vector<Range> outputs;
  std::vector<Intervention> interventions;
  uint64_t instruction_limit = 0;
  Range logged;
  bool lists_transients = false;
};

// Exactly one is set.
struct Request {
  std::optional<LoadRequest> load;
  std::optional<RunRequest> run;
};

// One end of the socket. `send` returns false, and `receive` nothing, once the other end has gone.
class Channel {
 public:
  explicit Channel(int descriptor) : descriptor_(descriptor) {}

  bool send(const Request& request) const;
  bool send(const HardwareRun& run) const;
  std::optional<Request> receive_request() const;
  std::optional<HardwareRun> receive_run() const;
  // Whether the next request is a LoadRequest or the end, without consuming it.
  bool program_is_over() const;

 private:
  bool send(char kind, const Bytes& bytes) const;
  std::optional<Bytes> receive() const;

  const int descriptor_;
};

// For the stand-alone model: a LoadRequest that was saved to a file.
LoadRequest read_load_request(const std::string& path);

}  // namespace seqct
