#include "mitigations/ghost/ghost_thread.h"

#include <gtest/gtest.h>
#include <linux/capability.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <random>
#include <thread>

namespace {

using namespace std::chrono_literals;

constexpr GT_Options kNormal{.priority = GT_NORMAL};
uint32_t table[256];

cpu_set_t cpus_of(pid_t thread) {
  cpu_set_t cpus{};
  sched_getaffinity(thread, sizeof cpus, &cpus);
  return cpus;
}

// The CPUs that the calling thread may use.
std::vector<unsigned> own_cpus() {
  const cpu_set_t cpus = cpus_of(0);
  std::vector<unsigned> numbers;
  for (unsigned cpu = 0; cpu < CPU_SETSIZE; ++cpu) {
    if (CPU_ISSET(cpu, &cpus)) numbers.push_back(cpu);
  }
  return numbers;
}

void confine_to(std::vector<unsigned> numbers) {
  cpu_set_t cpus{};
  for (unsigned cpu : numbers) CPU_SET(cpu, &cpus);
  ASSERT_EQ(sched_setaffinity(0, sizeof cpus, &cpus), 0);
}

// As the kernel sees them.
std::vector<pid_t> ghost_threads() {
  std::vector<pid_t> threads;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    std::ifstream(task.path() / "comm") >> name;
    if (name == "ghost-thread") threads.push_back(std::stoi(task.path().filename()));
  }
  return threads;
}

GT_Status status_of(int id) {
  GT_Status status{};
  EXPECT_EQ(GT_status(id, &status), 0);
  return status;
}

template <typename Condition>
bool eventually(Condition condition) {
  for (int tries = 0; tries < 20'000 && !condition(); ++tries) std::this_thread::sleep_for(1ms);
  return condition();
}

// Capabilities belong to a thread, so the rest of the test keeps its own.
template <typename Function>
void without_real_time_rights(Function function) {
  rlimit before;
  getrlimit(RLIMIT_RTPRIO, &before);
  const rlimit none{0, before.rlim_max};
  setrlimit(RLIMIT_RTPRIO, &none);
  std::thread([&] {
    __user_cap_header_struct header{_LINUX_CAPABILITY_VERSION_3};
    __user_cap_data_struct nothing[2]{};
    ASSERT_EQ(syscall(SYS_capset, &header, nothing), 0);
    function();
  }).join();
  setrlimit(RLIMIT_RTPRIO, &before);
}

class GhostThread : public testing::Test {
 protected:
  void SetUp() override {
    if (cpus_.size() < 2) GTEST_SKIP() << "noise needs a second CPU";
  }

  void TearDown() override {
    for (int id : ids_) GT_stop(id);
    confine_to(cpus_);
    EXPECT_TRUE(eventually([] { return ghost_threads().empty(); }));
  }

  int add(GT_Options options = kNormal, const void* base = table, size_t bytes = sizeof table) {
    return ids_.emplace_back(GT_add_with(base, bytes, 1, &options));
  }

  const std::vector<unsigned> cpus_ = own_cpus();
  std::vector<int> ids_;
};

TEST_F(GhostThread, NoiseIsFlowingWhenAddOrUnpauseReturns) {
  const int id = add();
  EXPECT_GT(status_of(id).accesses, 0);
  for (int round = 0; round < 50; ++round) {
    ASSERT_EQ(GT_pause(id), 0);
    if (round % 2) std::this_thread::sleep_for(200us);
    const uint64_t before = status_of(id).accesses;
    ASSERT_EQ(GT_unpause(id), 0);
    ASSERT_GT(status_of(id).accesses, before + 256);
  }
}

TEST_F(GhostThread, APausedThreadOnlyFinishesItsBurst) {
  const int id = add();
  GT_pause(id);
  const uint64_t before = status_of(id).accesses;
  std::this_thread::sleep_for(20ms);
  EXPECT_LE(status_of(id).accesses, before + 512);
}

TEST_F(GhostThread, OneUsersPauseDoesNotExposeAnother) {
  const int id = add();
  GT_unpause(id);
  GT_pause(id);
  const uint64_t before = status_of(id).accesses;
  EXPECT_TRUE(eventually([&] { return status_of(id).accesses > before + 10'000; }));
}

TEST_F(GhostThread, AnySequenceOfCallsBehavesAsACountOfUsers) {
  std::mt19937 random(1);
  std::map<int, int> users{{add(), 1}, {add(), 1}, {add(), 1}};
  for (int step = 0; step < 150; ++step) {
    auto& [id, count] = *std::next(users.begin(), random() % users.size());
    if (random() % 3) {
      ASSERT_EQ(GT_pause(id), count ? 0 : -EALREADY);
      count = std::max(count - 1, 0);
    } else {
      ASSERT_EQ(GT_unpause(id), 0);
      ++count;
    }
    ASSERT_EQ(status_of(id).paused, count == 0);
  }
}

TEST_F(GhostThread, ReadsEveryPageOfItsRegionAndNoOther) {
  constexpr size_t kPage = 4096, kPages = 8;
  const int file = memfd_create("region", 0);
  ASSERT_EQ(ftruncate(file, (kPages + 2) * kPage), 0);
  char* all =
      static_cast<char*>(mmap(nullptr, (kPages + 2) * kPage, PROT_NONE, MAP_SHARED, file, 0));
  ASSERT_EQ(mprotect(all + kPage, kPages * kPage, PROT_READ), 0);
  const int id = add(kNormal, all + kPage, kPages * kPage);
  EXPECT_TRUE(eventually([&] {
    unsigned char resident[kPages]{};
    mincore(all + kPage, kPages * kPage, resident);
    return std::ranges::all_of(resident, [](unsigned char page) { return page & 1; });
  }));
  GT_stop(id);
  munmap(all, (kPages + 2) * kPage);
  close(file);
}

TEST_F(GhostThread, ALimitedThreadStaysUnderItsRateAndWakesForAnUnpause) {
  const int id = add({.priority = GT_NORMAL, .rate = 1});
  ASSERT_TRUE(eventually([&] { return status_of(id).accesses >= 1 << 20; }));
  std::this_thread::sleep_for(20ms);
  EXPECT_EQ(status_of(id).accesses, 1 << 20);
  GT_unpause(id);
  EXPECT_GT(status_of(id).accesses, 1 << 20);
}

TEST_F(GhostThread, ALimitedThreadResumesAfterItsSleep) {
  const int id = add({.priority = GT_NORMAL, .rate = 50'000'000});
  EXPECT_TRUE(eventually([&] { return status_of(id).accesses > 2 << 20; }));
}

TEST_F(GhostThread, ManyCallersShareThreadsWhileTheRegionIsWritten) {
  const int shared = add();
  std::vector<std::jthread> callers;
  for (int caller = 0; caller < 4; ++caller) {
    callers.emplace_back([=] {
      for (int round = 0; round < 10; ++round) {
        const int own = GT_add_with(table, 256, 4, &kNormal);
        EXPECT_EQ(GT_unpause(shared), 0);
        table[16 * caller] = round;
        EXPECT_FALSE(status_of(shared).paused);
        EXPECT_EQ(GT_pause(shared), 0);
        EXPECT_EQ(GT_stop(own), 0);
      }
    });
  }
}

TEST_F(GhostThread, AStoppedThreadIsUnknownEvenAfterAnotherIsAdded) {
  const int id = add();
  ASSERT_EQ(GT_stop(id), 0);
  add();
  GT_Status status;
  for (int unknown : {id, 0, -EPERM}) {
    EXPECT_EQ(GT_pause(unknown), -ESRCH);
    EXPECT_EQ(GT_unpause(unknown), -ESRCH);
    EXPECT_EQ(GT_stop(unknown), -ESRCH);
    EXPECT_EQ(GT_status(unknown, &status), -ESRCH);
  }
}

TEST_F(GhostThread, AForkedChildLearnsThatItHasNoNoise) {
  const int id = add();
  const pid_t child = fork();
  if (child == 0) syscall(SYS_exit_group, GT_unpause(id) == -ESRCH ? 0 : 1);
  int status = -1;
  waitpid(child, &status, 0);
  EXPECT_EQ(status, 0);
  EXPECT_EQ(GT_unpause(id), 0);
}

TEST_F(GhostThread, RefusesBadArguments) {
  const uint32_t number = 1;
  EXPECT_EQ(GT_add(nullptr, 1, 1), -EINVAL);
  EXPECT_EQ(GT_add(table, 0, 4), -EINVAL);
  EXPECT_EQ(GT_add(table, (64 << 20) + 1, 1), -EINVAL);
  EXPECT_EQ(GT_add(table, SIZE_MAX / 2 + 2, 2), -EINVAL);
  EXPECT_EQ(add({.priority = static_cast<GT_Priority>(3)}), -EINVAL);
  EXPECT_EQ(add({.numbers = &number}), -EINVAL);
  EXPECT_EQ(add({.randomness = GT_PCG, .numbers = &number, .number_count = 1}), -EINVAL);
  EXPECT_EQ(add({.pinned = true, .cpu = 1 << 20}), -EINVAL);
  EXPECT_EQ(add({.cpu = 1}), -EINVAL);
  EXPECT_EQ(GT_status(add(), nullptr), -EINVAL);
}

TEST_F(GhostThread, RefusesToShareTheCallersOnlyCpu) {
  confine_to({cpus_[0]});
  EXPECT_EQ(add({}), -EBUSY);
  EXPECT_EQ(add({.pinned = true, .cpu = cpus_[0]}), -EBUSY);
  EXPECT_GT(add({.priority = GT_NORMAL, .pinned = true, .cpu = cpus_[1]}), 0);
}

TEST_F(GhostThread, MovesAwayFromTheCallerOnUnpausing) {
  const int id = add();
  for (unsigned cpu : {cpus_[0], cpus_[1]}) {
    GT_pause(id);
    confine_to({cpu});
    ASSERT_EQ(GT_unpause(id), 0);
    const cpu_set_t cpus = cpus_of(ghost_threads().at(0));
    EXPECT_FALSE(CPU_ISSET(cpu, &cpus));
  }
}

TEST_F(GhostThread, ReportsARefusedRealTimePriority) {
  without_real_time_rights([&] {
    EXPECT_EQ(add({.priority = GT_REAL_TIME}), -EPERM);
    const GT_Status status = status_of(ids_.emplace_back(GT_add(table, 256, 4)));
    EXPECT_FALSE(status.real_time);
    EXPECT_EQ(status.real_time_error, EPERM);
    EXPECT_GT(status.accesses, 0);
  });
}

TEST_F(GhostThread, DoesNotStarveANormalThreadWithARealTimeOne) {
  confine_to({cpus_[0]});
  add({.priority = GT_NORMAL, .pinned = true, .cpu = cpus_[1]});
  EXPECT_EQ(status_of(add({.pinned = true, .cpu = cpus_[1]})).real_time_error, EBUSY);
}

TEST_F(GhostThread, ARealTimeThreadHasOneCpuAndLeavesOneForTheCaller) {
  confine_to({cpus_[0], cpus_[1]});
  // At this rate the thread sleeps after its first run, whatever becomes of the test.
  const int id = add({.priority = GT_REAL_TIME, .rate = 1});
  if (id == -EPERM) GTEST_SKIP() << "real-time priority is not allowed here";
  GT_pause(id);
  EXPECT_TRUE(status_of(id).real_time);
  const pid_t thread = ghost_threads().at(0);
  const cpu_set_t cpus = cpus_of(thread);
  EXPECT_EQ(sched_getscheduler(thread), SCHED_FIFO);
  EXPECT_EQ(CPU_COUNT(&cpus), 1);
  EXPECT_EQ(add({.priority = GT_REAL_TIME, .rate = 1}), -EBUSY);
}

}  // namespace
