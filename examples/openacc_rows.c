/* Plain OpenACC: one region allocates 500,000 rows, and a second checks and frees them.
 *
 *     gcc -O2 openacc_rows.c $(lanemalloc flags --for openacc-gcc) -o rows
 */
#include <openacc.h>
#include <stdio.h>
#include <stdlib.h>

enum { row_count = 500000, row_length = 100 };

static int* rows[row_count];

static void fill_rows(void) {
#pragma acc parallel loop gang vector copyout(rows)
  for (int row = 0; row < row_count; ++row) {
    int* cells = rows[row] = malloc(row_length * sizeof(int));
    for (int cell = 0; cells != NULL && cell < row_length; ++cell) cells[cell] = row + cell;
  }
}

int main(void) {
  fill_rows();

  int nulls = 0;
  int wrong = 0;
#pragma acc parallel loop gang vector copyin(rows) reduction(+ : nulls, wrong)
  for (int row = 0; row < row_count; ++row) {
    int* cells = rows[row];
    for (int cell = 0; cells != NULL && cell < row_length; ++cell) {
      wrong += cells[cell] != row + cell;
    }
    nulls += cells == NULL;
    free(cells);
  }

  printf("%d rows on the %s: %d NULL, %d wrong cells\n", row_count,
         acc_get_device_type() == acc_device_host ? "host" : "GPU", nulls, wrong);
  return nulls != 0 || wrong != 0;
}
