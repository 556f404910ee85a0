/* Asks the system whether a page is there, for addresses that only a secret test guards.
   Those addresses are public, and so is the answer. */
#ifndef SEQCT_IS_MAPPED
#if !defined __x86_64__ || !defined __linux__
#error "outside x86-64 Linux, define SEQCT_IS_MAPPED(page, is_written)"
#endif
#define SEQCT_IS_MAPPED seqct_is_mapped
/* Two futex operations that wake nobody and change nothing: one compares a word, and the other
   adds zero to it. Each fails with EFAULT where a load or a store would. */
__attribute__((noinline, unused)) static int seqct_is_mapped(unsigned long _page, int _is_written) {
  static int _nobody;
  long _result = 202;
  if (!_page) return 0;
  {
    register unsigned long _second __asm__("r10") = 0, _other __asm__("r8") = _page;
    register unsigned long _operation __asm__("r9") = 0x100007ff;
    __asm__ __volatile__("syscall"
                         : "+a"(_result)
                         : "D"(_is_written ? (unsigned long)&_nobody : _page),
                           "S"(132l + _is_written), "d"(0l), "r"(_second), "r"(_other),
                           "r"(_operation)
                         : "rcx", "r11", "memory", "cc");
  }
  return _result != -14;
}
#endif
#ifndef SEQCT_IS_POISONED
#ifdef __has_feature
#if __has_feature(address_sanitizer)
#define SEQCT_SANITIZED
#endif
#endif
#if defined __SANITIZE_ADDRESS__ || defined SEQCT_SANITIZED
void* __asan_region_is_poisoned(void*, unsigned long);
#define SEQCT_IS_POISONED(address, size) __asan_region_is_poisoned((void*)(address), size)
#else
#define SEQCT_IS_POISONED(address, size) 0
#endif
#endif
