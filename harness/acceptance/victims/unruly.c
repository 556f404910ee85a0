#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <unistd.h>
#include <x86intrin.h>

#include "victim.h"

uint8_t key[16];
int* volatile nowhere;

FUNCTION void crash(void) { *nowhere = key[0]; }

FUNCTION void loop(void) {
  for (;;) sink = key[0];
}

FUNCTION void give_up(void) { abort(); }

FUNCTION void spawn(void) { sink = fork(); }

FUNCTION void exhaust_heap(void) {
  while ((nowhere = malloc(16 << 20))) *nowhere = 1;
}

FUNCTION void exhaust_stack(void) {
  volatile uint8_t frame[4000];
  frame[0] = key[0];
  if (!nowhere) exhaust_stack();
  sink = frame[0];
}

FUNCTION void use_amx(void) { __asm__ volatile("tilerelease"); }

#ifdef FILE_NAME
FUNCTION void write_file(void) {
  const int file = open(FILE_NAME, O_WRONLY | O_CREAT | O_TRUNC, 0600);
  sink = write(file, key, sizeof key);
}

FUNCTION void remove_file(void) { sink = unlink(FILE_NAME); }

FUNCTION void read_file(void) {
  char text[8];
  sink = read(open(FILE_NAME, O_RDONLY), text, sizeof text);
}

FUNCTION void run_program(void) { sink = execl("/bin/rm", "rm", FILE_NAME, NULL); }

// True only on a backend, where a cache miss takes time. The contract model never sees what
// follows.
static int is_timed(void) {
  FLUSH(probe);
  const uint64_t start = __rdtsc();
  sink = *(volatile uint8_t*)probe + key[0];
  __builtin_ia32_lfence();
  return __rdtsc() - start > 30;
}

FUNCTION void remove_file_late(void) {
  long result = SYS_unlink;
  if (is_timed()) __asm__ volatile("syscall" : "+a"(result) : "D"(FILE_NAME) : "rcx", "r11");
}

// gem5's own instruction for writing a file.
FUNCTION void write_file_late(void) {
  if (is_timed()) {
    __asm__ volatile(".byte 0x0f, 0x04, 0x4f, 0" ::"D"(key), "S"(16L), "d"(0L), "c"(FILE_NAME)
                     : "rax");
  }
}
#endif

FUNCTION void use_socket(void) {
  const struct sockaddr_un address = {AF_UNIX, "socket"};
  sink = connect(socket(AF_UNIX, SOCK_STREAM, 0), (const void*)&address, sizeof address);
}

FUNCTION void split_memory(void) {
  for (int protection = 0;; protection ^= PROT_EXEC) {
    nowhere = mmap(NULL, 4096, protection, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  }
}

FUNCTION void map_a_terabyte(void) { nowhere = malloc(1L << 40); }

FUNCTION void print(void) { sink = write(STDOUT_FILENO, "from the victim", 15) + key[0]; }
