/* How many of the bytes at an address can be used, given that the first `_known` can. */
static __inline__ __attribute__((__unused__)) unsigned long seqct_usable(unsigned char* _bytes,
                                                                         unsigned long _known,
                                                                         unsigned long _size,
                                                                         int _is_written) {
  unsigned long _count;
  for (_count = _known; _count < _size; ++_count) {
    const unsigned long _at = (unsigned long)_bytes + _count;
    const int _is_new = _at % 4096 == 0 || !_count;
    if (_is_new && !SEQCT_IS_MAPPED(_at - _at % 4096, _is_written)) break;
    if (SEQCT_IS_POISONED(_at, 1)) break;
  }
  return _count;
}
