/* A shared library with device code of its own. */
#include <stdlib.h>

void replace_rows(int** rows, int count) {
#pragma omp target teams distribute parallel for map(tofrom : rows[ : count])
  for (int row = 0; row < count; ++row) {
    free(rows[row]);
    rows[row] = malloc(400);
    rows[row][0] = rows[row][99] = row;
  }
}
