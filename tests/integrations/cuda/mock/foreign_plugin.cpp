// Looks like a binary of some other version of lanemalloc that has provided the process's table.
#include "common/binary_notes.hpp"

struct foreign_record {
  unsigned rendezvous;
  unsigned layout;
  const void* table;
};

extern "C" {
__attribute__((used, visibility("hidden"))) foreign_record record{1, 999, &record};
}
LANEMALLOC_BINARY_NOTE(1, record);
