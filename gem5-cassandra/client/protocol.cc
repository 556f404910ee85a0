#include "gem5-cassandra/client/protocol.h"

#include <sys/socket.h>

#include <fstream>

#include "hardware/backend/wire.h"

namespace seqct {

SEQCT_FIELDS(LoadRequest, program, traces, code_lines, data_lines, instructions)
SEQCT_FIELDS(Intervention, pc, next, path, registers, writes, is_mark)
SEQCT_FIELDS(RunRequest, input, design, observer, start, kept, outputs, interventions,
             instruction_limit, logged, lists_transients)
SEQCT_FIELDS(Request, load, run)
SEQCT_FIELDS(HardwareTrace, digest, length, block_digests, tokens, details)

// Without the names of its fields, since every case has dozens.
static void to_json(nlohmann::json& out, const Transient& in) {
  out = {in.pc, in.address, static_cast<int>(in.source)};
}
static void from_json(const nlohmann::json& in, Transient& out) {
  out = {in.at(0), in.at(1), static_cast<Source>(in.at(2).get<int>())};
}

SEQCT_FIELDS(HardwareRun, outcome, trace, counters, outputs, passages, transients)

namespace {

constexpr char kLoad = 'L', kRun = 'R';

struct Header {
  uint64_t kind, size;
};

// Repeats `transfer` until all `size` bytes have moved.
template <typename Transfer>
bool transfer_all(size_t size, Transfer transfer) {
  for (size_t done = 0; done < size;) {
    const ssize_t moved = transfer(done);
    if (moved == 0 || (moved < 0 && errno != EINTR)) return false;
    done += std::max<ssize_t>(moved, 0);
  }
  return true;
}

bool receive_all(int descriptor, void* data, size_t size, int flags = 0) {
  return transfer_all(size, [&](size_t done) {
    return recv(descriptor, static_cast<char*>(data) + done, size - done, flags | MSG_WAITALL);
  });
}

}  // namespace

bool Channel::send(char kind, const Bytes& bytes) const {
  const Header header{static_cast<uint64_t>(kind), bytes.size()};
  Bytes message(sizeof header + bytes.size());
  std::memcpy(message.data(), &header, sizeof header);
  std::ranges::copy(bytes, message.begin() + sizeof header);
  return transfer_all(message.size(), [&](size_t done) {
    return ::send(descriptor_, &message[done], message.size() - done, MSG_NOSIGNAL);
  });
}

std::optional<Bytes> Channel::receive() const {
  Header header;
  if (!receive_all(descriptor_, &header, sizeof header)) return std::nullopt;
  Bytes bytes(header.size);
  if (!receive_all(descriptor_, bytes.data(), bytes.size())) return std::nullopt;
  return bytes;
}

bool Channel::send(const Request& request) const {
  return send(request.load ? kLoad : kRun, pack(request));
}

bool Channel::send(const HardwareRun& run) const { return send(kRun, pack(run)); }

std::optional<Request> Channel::receive_request() const {
  const std::optional<Bytes> bytes = receive();
  return bytes ? std::optional(unpack<Request>(*bytes)) : std::nullopt;
}

std::optional<HardwareRun> Channel::receive_run() const {
  const std::optional<Bytes> bytes = receive();
  return bytes ? std::optional(unpack<HardwareRun>(*bytes)) : std::nullopt;
}

bool Channel::program_is_over() const {
  char kind;
  return !receive_all(descriptor_, &kind, 1, MSG_PEEK) || kind == kLoad;
}

LoadRequest read_load_request(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  return unpack<LoadRequest>(Bytes(std::istreambuf_iterator<char>(file), {}));
}

}  // namespace seqct
