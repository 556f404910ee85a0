/* Goes ahead of the lookups of the form `scan`. */
#ifndef SEQCT_LUT_SCANS
#define SEQCT_LUT_SCANS
static __inline__ __attribute__((__unused__)) unsigned long seqct_lut_scan(
    const unsigned long* _words, unsigned long _count, unsigned long _at) {
  unsigned long _kept = 0, _n;
  for (_n = 0; _n < _count; ++_n) {
    unsigned long _mask = _n;
    __asm__("" : "+r"(_mask));
    _mask = ((_mask ^ _at) - 1) >> 63;
    __asm__("" : "+r"(_mask));
    _kept |= -_mask & _words[_n];
  }
  return _kept;
}

/* Sums, over GF(2), the vectors that the bits of a code select. */
#if defined __SSE2__ && !defined SEQCT_LUT_PORTABLE
typedef unsigned seqct_lut_lanes __attribute__((__vector_size__(16)));
typedef unsigned long seqct_lut_halves __attribute__((__vector_size__(16)));
#define SEQCT_LUT_LANES(_a, _b, _c, _d) (__extension__(seqct_lut_lanes){_a, _b, _c, _d})
#define SEQCT_LUT_BITS(_n) SEQCT_LUT_LANES(1u << _n, 2u << _n, 4u << _n, 8u << _n)
#define SEQCT_LUT_TERMS(_n, _a, _b, _c, _d)                             \
  ((seqct_lut_lanes)((_x & SEQCT_LUT_BITS(_n)) == SEQCT_LUT_BITS(_n)) & \
   SEQCT_LUT_LANES(_a, _b, _c, _d))
#define SEQCT_LUT_SUM(_sum, _code, _terms)                              \
  do {                                                                  \
    seqct_lut_halves _h;                                                \
    seqct_lut_lanes _x = SEQCT_LUT_LANES(0, 0, 0, 0) + (unsigned)_code; \
    __asm__("" : "+x"(_x));                                             \
    _h = (seqct_lut_halves)(_terms);                                    \
    _sum = _h[0] ^ _h[1];                                               \
    _sum = (unsigned)(_sum ^ _sum >> 32);                               \
  } while (0)
#else
static __inline__ __attribute__((__unused__)) unsigned long seqct_lut_term(unsigned long _bits,
                                                                           unsigned long _vector) {
  _bits = -(_bits & 1);
  __asm__("" : "+r"(_bits));
  return _bits & _vector;
}
#define SEQCT_LUT_TERMS(_n, _a, _b, _c, _d)                           \
  (seqct_lut_term(_x >> _n, _a) ^ seqct_lut_term(_x >> _n >> 1, _b) ^ \
   seqct_lut_term(_x >> _n >> 2, _c) ^ seqct_lut_term(_x >> _n >> 3, _d))
#define SEQCT_LUT_SUM(_sum, _code, _terms) \
  do {                                     \
    const unsigned long _x = _code;        \
    _sum = _terms;                         \
  } while (0)
#endif
#endif
