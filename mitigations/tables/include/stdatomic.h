// Stands in front of gcc's <stdatomic.h> while seqct reads a file. That header's macros expand to
// built-ins that clang refuses on atomic types. Here each operation expands only as far as its
// standard `_explicit` name, which clang takes as its own built-in and gcc leaves as it is.
#pragma once
#include_next <stdatomic.h>

#undef atomic_load
#undef atomic_load_explicit
#define atomic_load(...) atomic_load_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_store
#undef atomic_store_explicit
#define atomic_store(...) atomic_store_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_exchange
#undef atomic_exchange_explicit
#define atomic_exchange(...) atomic_exchange_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_fetch_add
#undef atomic_fetch_add_explicit
#define atomic_fetch_add(...) atomic_fetch_add_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_fetch_sub
#undef atomic_fetch_sub_explicit
#define atomic_fetch_sub(...) atomic_fetch_sub_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_fetch_or
#undef atomic_fetch_or_explicit
#define atomic_fetch_or(...) atomic_fetch_or_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_fetch_xor
#undef atomic_fetch_xor_explicit
#define atomic_fetch_xor(...) atomic_fetch_xor_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_fetch_and
#undef atomic_fetch_and_explicit
#define atomic_fetch_and(...) atomic_fetch_and_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST)
#undef atomic_compare_exchange_strong
#undef atomic_compare_exchange_strong_explicit
#define atomic_compare_exchange_strong(...) \
  atomic_compare_exchange_strong_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)
#undef atomic_compare_exchange_weak
#undef atomic_compare_exchange_weak_explicit
#define atomic_compare_exchange_weak(...) \
  atomic_compare_exchange_weak_explicit(__VA_ARGS__, __ATOMIC_SEQ_CST, __ATOMIC_SEQ_CST)

#ifdef __clang__
#define atomic_load_explicit __c11_atomic_load
#define atomic_store_explicit __c11_atomic_store
#define atomic_exchange_explicit __c11_atomic_exchange
#define atomic_fetch_add_explicit __c11_atomic_fetch_add
#define atomic_fetch_sub_explicit __c11_atomic_fetch_sub
#define atomic_fetch_or_explicit __c11_atomic_fetch_or
#define atomic_fetch_xor_explicit __c11_atomic_fetch_xor
#define atomic_fetch_and_explicit __c11_atomic_fetch_and
#define atomic_compare_exchange_strong_explicit __c11_atomic_compare_exchange_strong
#define atomic_compare_exchange_weak_explicit __c11_atomic_compare_exchange_weak
#endif
