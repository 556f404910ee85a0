// A pure function with a secret branch and a table read.
static const unsigned char box[4] = {7, 1, 4, 2};

unsigned char mix(unsigned char x) {
  if (x & 0x80) return box[x & 3] ^ 0x1b;
  return (unsigned char)(x << 1);
}
