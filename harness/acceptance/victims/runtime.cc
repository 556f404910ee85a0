// Joins a thread during start-up, and catches an exception inside the entry function.
#include <stdexcept>
#include <thread>

unsigned char key[32];
volatile unsigned char table[256], out;

[[gnu::noinline]] static void refuse() { throw std::runtime_error("refused"); }

extern "C" [[gnu::noinline]] void lookup() {
  try {
    refuse();
  } catch (const std::exception&) {
    if (out) out = table[key[0]];
  }
}

int main() {
  std::thread([] { out = 1; }).join();
  lookup();
}
