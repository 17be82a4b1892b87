// The plain ways to read or copy a file on many threads, against which whole jobs are measured.
//
//   copy_file THREADS SOURCE                                  reads it into reused buffers
//   copy_file THREADS SOURCE TARGET buffered|direct|mapped    copies it, and syncs the copy
#define _GNU_SOURCE
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { page = 4096, piece = 1 << 20, most_threads = 256 };

struct Copy {
  int source;
  int target;
  int is_direct;
  char* mapping;
  long size;
  atomic_long next;
};

static void* copy_pieces(void* shared) {
  struct Copy* copy = shared;
  char* bytes = aligned_alloc(page, piece);
  for (long at; (at = atomic_fetch_add(&copy->next, piece)) < copy->size;) {
    if (copy->mapping) madvise(copy->mapping + at, piece, MADV_POPULATE_WRITE);
    const long count = pread(copy->source, copy->mapping ? copy->mapping + at : bytes, piece, at);
    if (count < 0) err(1, "read");
    if (copy->mapping) munmap(copy->mapping + at, piece);
    if (copy->target < 0 || copy->mapping) continue;
    const long whole_pages = (count + page - 1) / page * page;
    if (pwrite(copy->target, bytes, (size_t)whole_pages, at) != whole_pages) err(1, "write");
    if (!copy->is_direct) sync_file_range(copy->target, at, count, SYNC_FILE_RANGE_WRITE);
  }
  free(bytes);
  return NULL;
}

static void open_target(struct Copy* copy, const char* name, const char* way) {
  const long room = copy->size + piece;
  copy->is_direct = strcmp(way, "direct") == 0;
  copy->target = open(name, O_RDWR | O_CREAT | O_EXCL | (copy->is_direct ? O_DIRECT : 0), 0666);
  if (copy->target < 0) err(1, "%s", name);
  if (copy->is_direct && fallocate(copy->target, 0, 0, room) != 0) err(1, "allocate");
  if (strcmp(way, "mapped") != 0) return;
  copy->mapping = mmap(NULL, (size_t)room, PROT_WRITE, MAP_SHARED, copy->target, 0);
  if (ftruncate(copy->target, room) != 0 || copy->mapping == MAP_FAILED) err(1, "map");
}

int main(int argc, char** argv) {
  const int count = argc == 3 || argc == 5 ? atoi(argv[1]) : 0;
  if (count < 1 || count > most_threads) errx(2, "see the source for its usage");
  struct Copy copy = {.source = open(argv[2], O_RDONLY), .target = -1};
  if (copy.source < 0) err(1, "%s", argv[2]);
  copy.size = lseek(copy.source, 0, SEEK_END);
  if (argc == 5) open_target(&copy, argv[3], argv[4]);
  pthread_t threads[most_threads];
  for (int i = 0; i < count; ++i) pthread_create(&threads[i], NULL, copy_pieces, &copy);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
  if (argc == 5 && (ftruncate(copy.target, copy.size) != 0 || fsync(copy.target) != 0))
    err(1, "sync");
  return 0;
}
