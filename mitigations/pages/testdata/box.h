#include <stdint.h>

static const uint16_t box[2048] = {[1] = 4, [700] = 5, [2047] = 6};

static inline unsigned from_box(unsigned index) { return box[index & 2047]; }
