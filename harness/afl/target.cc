// What afl-fuzz runs, in persistent mode: target REQUEST SPOOL. It reads a test from standard
// input, and writes what it has counted and found into the folder SPOOL for seqct to collect.
// The feedback is the simulated core's coverage, so none of this is instrumented.
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <unistd.h>

#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>

#include "harness/afl/genome_file.h"
#include "harness/afl/runtime.h"
#include "harness/relational/campaign_messages.h"

namespace seqct {
namespace {

using Clock = std::chrono::steady_clock;

constexpr unsigned kRunsPerProcess = 1'000'000;
constexpr uint64_t kCasesPerRun = 32;
constexpr auto kReportEvery = std::chrono::milliseconds(30);

static_assert(Coverage::kSize < 1 << 16, "AFL++'s map is 64 KiB");

// Counts would fill the queue with programs that only repeat more, so most points give just one
// bit.
uint8_t feedback_for(size_t point, uint64_t hits) {
  const bool is_near_a_leak = point >= Coverage::kFirstParted && point < Coverage::kFirstClass;
  return std::min<uint64_t>(hits, is_near_a_leak ? 255 : 1);
}

// No result means that a test killed its process.
void report(const std::filesystem::path& spool, const std::optional<BatchResult>& result) {
  const auto name =
      std::to_string(Clock::now().time_since_epoch().count()) + "-" + std::to_string(getpid());
  const Bytes bytes = pack(result);
  std::ofstream file(spool / name, std::ios::binary);
  file.exceptions(std::ios::failbit | std::ios::badbit);
  file.write(reinterpret_cast<const char*>(bytes.data()), bytes.size());
  file.close();
  std::filesystem::rename(spool / name, spool / (name + ".msgpack"));
}

void run(const char* request, const char* spool) {
  std::ifstream file(request, std::ios::binary);
  const auto [settings, batch] =
      unpack<std::pair<Settings, Batch>>(Bytes(std::istreambuf_iterator<char>(file), {}));
  Tester tester(settings);
  const Features features = features_of(tester, batch);
  // Jobs run each other's tests, and a resumed job its whole queue. Each gives them new inputs.
  const uint64_t salt = std::random_device()();
  // afl-fuzz records no crash or hang of a seed or of a calibration run, and no exit at all. This
  // is shared with the process that it starts next, which therefore knows.
  void* shared = mmap(nullptr, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (shared == MAP_FAILED) throw std::bad_alloc();
  volatile bool& unfinished = *static_cast<bool*>(shared);
  __afl_manual_init();
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (unfinished) report(spool, std::nullopt);
  unfinished = true;

  BatchResult result;
  std::array<uint8_t, Coverage::kSize> feedback;
  std::vector<uint64_t> previous;
  CpuTimer timer;
  Clock::time_point reported = Clock::now();
  for (uint64_t number = 0; __afl_persistent_loop(kRunsPerProcess); ++number) {
    Bytes test(8 * (kFirstGeneWord + Genome::kMostGenes));
    test.resize(std::max<ssize_t>(read(STDIN_FILENO, test.data(), test.size()), 0));
    const std::vector<uint64_t> words = words_of(test);
    const Genome genome{words[kShapeWord], {words.begin() + kFirstGeneWord, words.end()}};
    // afl-fuzz runs each new entry of its queue again, to calibrate it. That needs no simulation.
    if (std::exchange(previous, words) != words) {
      const Coverage::Counts before = result.coverage.counts;
      fuzz_program(tester, batch, link(generate(genome, features)), number,
                   combine(words[kInputSeedWord], salt), kCasesPerRun, result);
      for (size_t point = 0; point < before.size(); ++point) {
        feedback[point] = feedback_for(point, result.coverage.counts[point] - before[point]);
      }
    }
    std::ranges::copy(feedback, __afl_area_ptr + 1);
    if (Clock::now() - reported > kReportEvery) {
      result.finish(timer.lap());
      report(spool, std::exchange(result, {}));
      reported = Clock::now();
    }
  }
  result.finish(timer.lap());
  report(spool, result);
  unfinished = false;
}

}  // namespace
}  // namespace seqct

int main(int count, char** arguments) {
  if (count != 3) return 2;
  seqct::run(arguments[1], arguments[2]);
}
