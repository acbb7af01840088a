/* A table that ends before the state functions. An unreadable page follows it, so a host that reads on crashes. */
#define _DEFAULT_SOURCE
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include <sslrun/hook.h>

#define MANIFEST "abi=1\0name=short_table\0version=1.0.0\0on=on_end\0"

__attribute__((used, aligned(4), section(".note.sslrun"))) static const struct {
  uint32_t owner_size, text_size, type;
  char owner[8];
  char text[64];
} note = {8, 64, SSLRUN_NOTE_TYPE, SSLRUN_NOTE_OWNER, MANIFEST};

static int32_t nothing(void* self, sslrun_call* call) { return (void)self, (void)call, SSLRUN_OK; }

static int32_t on_end(void* self, sslrun_call* call) {
  (void)self;
  fprintf(stderr, "the short table saw step %d\n", (int)call->run->step);
  return SSLRUN_OK;
}

const sslrun_hook* sslrun_hook_entry(void) {
  static const sslrun_export exports[] = {{"on_end", on_end}};
  const sslrun_hook whole = {.size = offsetof(sslrun_hook, save_state),
                             .abi = 1,
                             .manifest = {note.text, sizeof note.text},
                             .self_size = 1,
                             .create = nothing,
                             .destroy = nothing,
                             .exports = exports,
                             .export_count = 1};
  const size_t page = (size_t)sysconf(_SC_PAGESIZE);
  char* pages = mmap(NULL, 2 * page, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (pages == MAP_FAILED || mprotect(pages + page, page, PROT_NONE) != 0) return NULL;
  return memcpy(pages + page - whole.size, &whole, whole.size);
}
