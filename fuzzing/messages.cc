// MessagePack: stored cases, traces, and what seqct and gem5 say to each other.
#include "harness/relational/messages.h"

#include <sys/socket.h>
#include <unistd.h>

#include "fuzzing/parser.h"
#include "gem5-cassandra/client/protocol.h"
#include "harness/attacker/check.h"
#include "machine/testing/sample.h"

namespace seqct::fuzzing {
namespace {

// A long run is no hang, but would look like one.
constexpr uint64_t kMostInstructions = 300;
constexpr size_t kLongestMessage = 1 << 16;  // Fits in a socket's buffer.

Tester& tester() {
  static Tester tester({.design = "cassandra"});
  return tester;
}

const Finding& sample() {
  static const Finding finding = [] {
    tester().load(assemble(kAssembly));
    tester().profile(1);
    return tester().finding({}, {{input_of(1), input_of(2)}, StartState::numbered(0, 1)});
  }();
  return finding;
}

void replay_case(Data data) {
  Finding finding = unpack<Finding>(data);
  uint64_t& limit = finding.program.instruction_limit;
  limit = std::min(limit, kMostInstructions);
  pack(replay(tester(), finding).findings);
}

void replay_traces(Data data) {
  Finding finding = sample();
  finding.traces = unpack<TraceSet>(data);
  expect(!replay(tester(), finding).tally.unjudged_cases, "traces changed what a program computes");
}

class Socket {
 public:
  Socket() { expect(socketpair(AF_UNIX, SOCK_STREAM, 0, ends_) == 0, "no socket"); }
  ~Socket() { std::ranges::for_each(ends_, close); }

  int sender() const { return ends_[0]; }
  int receiver() const { return ends_[1]; }

 private:
  int ends_[2];
};

// The first byte says who speaks. The frame is right, as only our own Channel writes frames.
void receive(Data data) {
  if (data.empty() || data.size() > kLongestMessage) return;
  const Socket socket;
  const uint64_t frame[] = {data[0], data.size() - 1};
  send(socket.sender(), frame, sizeof frame, 0);
  send(socket.sender(), data.data() + 1, data.size() - 1, 0);
  const Channel channel(socket.receiver());
  expect(data[0] % 2 ? channel.receive_run().has_value() : channel.receive_request().has_value(),
         "a whole message was lost");
}

// The fields of a request and of a reply, since each side ignores the other's.
Bytes conversation() {
  const auto sent = [](const auto& message) {
    const Socket socket;
    Channel(socket.sender()).send(message);
    Bytes bytes(kLongestMessage);
    bytes.resize(recv(socket.receiver(), bytes.data(), bytes.size(), 0));
    return parse_message(Data(bytes).subspan(2 * sizeof(uint64_t)));
  };
  const RunRequest run{input_of(1), "baseline", "full", {}, 0, {{1, 2}}, {{.writes = {{1, {2}}}}}};
  nlohmann::json both =
      sent(Request{LoadRequest{sample().program, sample().traces, {0}, {0}}, run});
  both.update(sent(HardwareRun{.trace = {.tokens = {1}, .details = {{}}}, .outputs = {{1}}}));
  Bytes bytes = pack(both);
  bytes.insert(bytes.begin(), 0);
  return bytes;
}

}  // namespace

const Parser kCase{"case", replay_case, [] { return pack(sample()); }};
const Parser kTraces{"traces", replay_traces, [] { return pack(sample().traces); }};
const Parser kProtocol{"protocol", receive, conversation};

}  // namespace seqct::fuzzing
