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

#define SSLRUN__QUOTE_(text) #text
#define SSLRUN__QUOTE(text) SSLRUN__QUOTE_(text)
#define SSLRUN__ABI_TEXT SSLRUN__QUOTE(SSLRUN_ABI_VERSION)
#define SSLRUN__PADDED(size) (((size) + 3) / 4 * 4)
#define SSLRUN__NOTE_HEADER(text_size) {sizeof(SSLRUN_NOTE_OWNER), text_size, SSLRUN_NOTE_TYPE, SSLRUN_NOTE_OWNER}

/* The table points into the note, which keeps it through --gc-sections and LTO. The alignment is spelt out because a
 * compiler would raise it for a large array, and readers would then expect other padding. */
#define SSLRUN__NOTE __attribute__((used, aligned(4), section(".note.sslrun")))

#endif
