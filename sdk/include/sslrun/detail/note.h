/* The ELF note that carries a manifest, for the declarations in C and in C++. */
#ifndef SSLRUN_DETAIL_NOTE_H
#define SSLRUN_DETAIL_NOTE_H

#include <stdint.h>

typedef struct sslrun_note_header {
  uint32_t owner_size;
  uint32_t text_size;
  uint32_t type;
  char owner[8];
} sslrun_note_header;

#define SSLRUN_P_QUOTE_(text) #text
#define SSLRUN_P_QUOTE(text) SSLRUN_P_QUOTE_(text)
#define SSLRUN_P_ABI_TEXT SSLRUN_P_QUOTE(SSLRUN_ABI_VERSION)
#define SSLRUN_P_PADDED(size) (((size) + 3) / 4 * 4)
#define SSLRUN_P_NOTE_HEADER(text_size) {sizeof(SSLRUN_NOTE_OWNER), text_size, SSLRUN_NOTE_TYPE, SSLRUN_NOTE_OWNER}

/* The table points into the note, which keeps it through --gc-sections and LTO. The alignment is spelt out because a
 * compiler would raise it for a large array, and readers would then expect other padding. */
#define SSLRUN_P_NOTE __attribute__((used, aligned(4), section(".note.sslrun")))

#endif
