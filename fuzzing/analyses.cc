// What is computed from a user's program without running it: trace encodings and fences.
#include "fuzzing/parser.h"
#include "hardware/traces/kmers.h"
#include "machine/testing/sample.h"
#include "mitigations/fence/injection.h"
#include "mitigations/fence/liveness.h"

namespace seqct::fuzzing {
namespace {

constexpr Address kPc = 0x40'0000;

// Each three bytes are a target and how often it is taken. Replay must give them back, twice over.
void compress_and_replay(Data data) {
  Outcomes outcomes;
  for (; data.size() >= 3; data = data.subspan(3)) {
    outcomes.add(kPc + static_cast<int16_t>(data[0] | data[1] << 8), 1 + data[2] * 3 / 2);
  }
  if (!outcomes.length()) return;
  const std::optional<EncodedTrace> trace = compress(kPc, outcomes.root());
  if (!trace) return;
  expect(trace->is_well_formed(), "a trace is malformed");
  Cursor cursor;
  for (size_t i = 0; i < 2 * outcomes.size(); ++i) {
    for (auto run = outcomes[i % outcomes.size()]; run.count; --run.count) {
      if (trace->next(kPc, cursor) != run.target) expect(false, "a trace replays another target");
    }
  }
}

Bytes outcomes() { return {1, 0, 9, 2, 0, 0, 1, 0, 9, 2, 0, 0, 0, 64, 200}; }

void analyse_code(Data data) {
  const fence::Graph graph =
      fence::graph_of({{{kPc, {data.begin(), data.end()}}}, {kPc}, {}, true});
  std::vector<fence::Site> sites;
  fence::JumpTargets targets;
  for (size_t node = 0; node < graph.size(); ++node) {
    sites.insert(sites.end(), {{node, false}, {node, true}});
    if (graph[node].kind == fence::Kind::kRegisterJump) targets[graph[node].address] = {kPc, 0};
  }
  fence::liveness(graph, {targets, {kPc}, {kPc}});
  bool needs_fences = false;
  for (const auto& [load, transmitter] : fence::exposures(graph)) {
    fence::disassemble(data.subspan(graph[load].address - kPc), graph[load].address);
    needs_fences |= !graph[load].branches_on_its_load();
  }
  expect(fence::choose_fences(graph, sites).empty() != needs_fences,
         "the verifier and the placement of fences disagree");
}

}  // namespace

const Parser kCompression{"compression", compress_and_replay, outcomes};
const Parser kFence{"fence", analyse_code, [] { return assemble(kAssembly).contents[0].bytes; }};

}  // namespace seqct::fuzzing
