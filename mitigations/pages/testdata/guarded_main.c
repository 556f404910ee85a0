// Calls each function of GUARDED with a secret that passes its test, and with one that fails it
// together with arguments on which the guarded code could not run.
#include GUARDED

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>

enum { kPage = 4096 };

int main(void) {
  char* const pages =
      mmap(0, 3 * kPage, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  mprotect(pages + kPage, kPage, PROT_NONE);
  mprotect(pages + 2 * kPage, kPage, PROT_READ);
  unsigned* const heap = calloc(1, sizeof *heap);
  void* const wild[] = {0, (void*)8, (void*)-8, pages + kPage, pages + 2 * kPage, heap + 1};
  for (unsigned i = 0; i < sizeof wild / sizeof *wild; ++i) {
    store(0, wild[i]), load(0, wild[i]), repeat(0, wild[i]), copy(0, wild[i], wild[i], 9);
  }
  struct node last = {0, 5, {1, 2}}, first = {&last, 0, {0}};
  follow(0, &last), follow(0, (struct node*)(pages + kPage)), follow(1, &first);
  store(1, heap), load(1, heap), repeat(1, (unsigned*)(pages + kPage) - 1);
  load(1, (unsigned*)(pages + kPage) - 1);
  index_global(0, 1L << 40), index_global(1, 2), index_local(0, -(1L << 40)), index_local(1, 1);
  index_tables(1u << 31, 0xffff), index_tables(1, 1);
  divide(0, 1, 0), divide(0, INT_MIN, -1), divide(1, 7, -1);
  overflow(0, INT_MAX), overflow(1, 3);
  copy(0, pages, words, -1), copy(1, pages, words, sizeof words);
  search(0, pages + kPage - 1, 50), search(0, pages, 50);
  recurse(0, 0), recurse(1, 5), scratch(0, INT_MAX), scratch(0, -1), scratch(1, 9);
  halve(0, 0), halve(1, 9);
  store(0, (unsigned*)pages), munmap(pages, kPage), store(0, (unsigned*)pages);
  free(heap);
  return printf("%u %d %u\n", total, counter, words[2]) < 0;
}
