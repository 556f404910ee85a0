// Optional marks for buffers that have no symbol. On real hardware each is a no-op.
//
//   SEQCT_SECRET(key, 32);      gives it fresh values, which differ within a pair of runs
//   SEQCT_BYSTANDER(vault, 32); the same, for a secret that the code is not meant to use
//   SEQCT_PUBLIC(nonce, 12);    gives it fresh values, which are equal within a pair
//   SEQCT_DECLASSIFY(tag, 16);  from here on it is public: both runs get the same value
//
// A buffer that is marked secret or public before the entry function is filled on reaching it.
#ifndef SEQCT_H
#define SEQCT_H

#define SEQCT_MARK(code, address, size)                                               \
  __asm__ volatile("{nopl " #code "(%%rax)|nop dword ptr [rax + " #code "]}"          \
                   :                                                                  \
                   : "D"((const volatile void*)(address)), "S"((unsigned long)(size)) \
                   : "memory")

#define SEQCT_DECLASSIFY(address, size) SEQCT_MARK(0x5ec70001, address, size)
#define SEQCT_SECRET(address, size) SEQCT_MARK(0x5ec70002, address, size)
#define SEQCT_PUBLIC(address, size) SEQCT_MARK(0x5ec70003, address, size)
#define SEQCT_BYSTANDER(address, size) SEQCT_MARK(0x5ec70004, address, size)

#endif
