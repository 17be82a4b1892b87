#include "check.h"

#include <stdarg.h>
#include <stdio.h>

static int has_failed;

void check_that(int holds, const char* text, const char* file, int line) {
  if (holds) return;
  printf("%s:%d: failed: %s\n", file, line, text);
  has_failed = 1;
}

void check_status(chunkrun_status status, chunkrun_status expected, const char* words,
                  const char* file, int line) {
  if (status == expected && strstr(chunkrun_last_message(), words) != NULL) return;
  printf("%s:%d: expected %d and '%s', but got %d. The last message is: %s\n", file, line, expected,
         words, status, chunkrun_last_message());
  has_failed = 1;
}

int any_check_failed(void) {
  return has_failed;
}

chunkrun_options* options_of(const char* name, ...) {
  chunkrun_options* options;
  OK(chunkrun_options_create(&options));
  va_list rest;
  va_start(rest, name);
  for (; name != NULL; name = va_arg(rest, const char*))
    OK(chunkrun_options_set(options, name, va_arg(rest, const char*)));
  va_end(rest);
  return options;
}

void fill_pattern(float* u) {
  for (int i = 0; i < cells; ++i) u[i] = (float)((7 * (i / cols) + 3 * (i % cols)) % 23 - 5);
}

void step_heat(float* u, int steps) {
  static float old[rows][cols];
  for (int step = 0; step < steps; ++step) {
    memcpy(old, u, sizeof old);
    for (int r = 0; r < rows; ++r) {
      for (int c = 0; c < cols; ++c) {
        const float around = old[(r + rows - 1) % rows][c] + old[(r + 1) % rows][c] +
                             old[r][(c + cols - 1) % cols] + old[r][(c + 1) % cols];
        u[r * cols + c] = old[r][c] + 0.125F * (around - 4 * old[r][c]);
      }
    }
  }
}

chunkrun_stencil* load_heat(void) {
  chunkrun_stencil* heat;
  OK(chunkrun_stencil_load("heat", &heat));
  OK(chunkrun_stencil_set_param(heat, "alpha", 0.125));
  return heat;
}

chunkrun_grid* grid_with(chunkrun_manager* manager, const float* u) {
  chunkrun_grid* grid;
  OK(chunkrun_grid_create(manager, rows, cols, CHUNKRUN_FLOAT32, &grid));
  OK(chunkrun_grid_write(grid, NULL, CHUNKRUN_FLOAT32, u, cells));
  return grid;
}

int has_cells(const chunkrun_grid* grid, const float* u) {
  static float found[cells];
  return chunkrun_grid_read(grid, NULL, CHUNKRUN_FLOAT32, found, cells) == CHUNKRUN_OK &&
         memcmp(found, u, sizeof found) == 0;
}
