// Code that only a secret test keeps from trapping, hanging or doing damage.
#include <string.h>

struct node {
  struct node* next;
  unsigned flag : 3;
  int values[2];
};

unsigned total, words[4];
int counter;
static unsigned char box[16];
static const unsigned rows[8][256] = {{1, 2}, {3, 4}, [7] = {0x10000}};

void store(int key, unsigned* to) {
  if (key) *to += 1;
}
void load(int key, const unsigned* from) { total += key ? *from : 7; }
void follow(int key, struct node* list) {
  if (key) total += list->next->flag + list->next->values[1];
}
void index_global(int key, long at) {
  if (key) words[at] = total;
}
void index_local(int key, long at) {
  if (key) {
    unsigned local[2] = {1, 2};
    local[at] = 5;
    total += local[0] * local[1];
  }
}
void index_tables(unsigned key, int row) {
  if (key < 16) box[key] += 3;
  if (key == 1) total += rows[7 * (row & 0xffff)][key - 1] + box[1];
}
void divide(int key, int one, int two) {
  if (key) counter = one / two + one % two;
}
void overflow(int key, int step) {
  if (key) counter = counter * step + step - (1 << step), counter++;
}
void copy(int key, void* to, const void* from, size_t size) {
  if (key) memcpy(to, from, size), memset(to, 1, size / 2);
}
void search(int key, const char* text, int size) {
  for (int i = 0; i < size; ++i) {
    if (text[i] == key) return;
    ++total;
  }
}
static int factorial(unsigned n) { return n == 1 ? 1 : n * factorial(n - 1); }
void recurse(int key, unsigned n) {
  if (key) total += factorial(n);
}
void scratch(int key, int size) {
  if (key) {
    char bytes[size];
    bytes[size - 1] = 3;
    total += bytes[size - 1];
  }
}
void halve(int key, unsigned n) {
  if (key) {
    for (unsigned rest = n; rest != 1; rest /= 2) continue;
    ++total;
  }
}
void repeat(unsigned key, unsigned* to) {
  while (key--) to[0] += 1, to[key & 1] += 2;
}
