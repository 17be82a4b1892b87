#include <math.h>

#include "tests.h"

static float u[cells];

static void copy_regions(chunkrun_manager* manager) {
  chunkrun_grid *grid = grid_with(manager, u), *clone;
  OK(chunkrun_grid_clone(grid, &clone));
  chunkrun_grid_info info;
  OK(chunkrun_grid_describe(grid, &info));
  CHECK(info.planes == 0 && info.rows == rows && info.cols == cols &&
        info.type == CHUNKRUN_FLOAT32);
  CHECK(info.band.top == 0 && info.band.left == 0 && info.band.bottom == rows &&
        info.band.right == cols);

  const chunkrun_box box = {1, 4, 3, 7};
  float block[6];
  OK(chunkrun_grid_read(grid, &box, CHUNKRUN_FLOAT32, block, 6));
  for (int i = 0; i < 6; ++i) CHECK(block[i] == u[(1 + i / 3) * cols + 4 + i % 3]);
  const chunkrun_box elsewhere = {50, 100, 52, 103};
  OK(chunkrun_grid_write(grid, &elsewhere, CHUNKRUN_FLOAT32, block, 6));
  static float changed[cells];
  memcpy(changed, u, sizeof u);
  for (int i = 0; i < 6; ++i) changed[(50 + i / 3) * cols + 100 + i % 3] = block[i];
  CHECK(has_cells(grid, changed) && has_cells(clone, u));

  const chunkrun_box outside = {rows - 1, 0, rows + 1, 3};
  REFUSED("outside the 96x160 grid",
          chunkrun_grid_read(grid, &outside, CHUNKRUN_FLOAT32, block, 6));
  REFUSED("has 5 of float32", chunkrun_grid_write(grid, &box, CHUNKRUN_FLOAT32, block, 5));
  REFUSED("has 6 of int32", chunkrun_grid_read(grid, &box, CHUNKRUN_INT32, block, 6));
  REFUSED("6 of float16", chunkrun_grid_read(grid, &box, CHUNKRUN_FLOAT16, block, 6));
  REFUSED("0 is not a type", chunkrun_grid_read(grid, &box, 0, block, 6));
  REFUSED("12 is not a type", chunkrun_grid_create(manager, 1, 1, 12, &clone));
  REFUSED("-1x5", chunkrun_grid_create(manager, -1, 5, CHUNKRUN_FLOAT32, &clone));
}

static void step_a_volume(chunkrun_manager* manager) {
  chunkrun_field field = {"u", NULL};
  OK(chunkrun_grid_create_volume(manager, 3, 4, 5, CHUNKRUN_FLOAT32, &field.grid));
  chunkrun_grid_info info;
  OK(chunkrun_grid_describe(field.grid, &info));
  CHECK(info.planes == 3 && info.rows == 4 && info.cols == 5 && info.band.bottom == 3);
  OK(chunkrun_grid_write(field.grid, NULL, CHUNKRUN_FLOAT32, u, 60));
  chunkrun_stencil* stencil;
  OK(chunkrun_stencil_parse("u = u + 100 * plane + 10 * row + col", &stencil));
  OK(chunkrun_simulate(stencil, &field, 1, 0, 2, NULL, NULL));
  OK(chunkrun_stencil_free(stencil));

  const chunkrun_box box = {1, 2, 3, 3};
  float lines[10];
  OK(chunkrun_grid_read(field.grid, &box, CHUNKRUN_FLOAT32, lines, 10));
  for (int i = 0; i < 10; ++i) {
    const int plane = 1 + i / 5, col = i % 5;
    CHECK(lines[i] == u[20 * plane + 10 + col] + (float)(2 * (100 * plane + 20 + col)));
  }
  const chunkrun_box outside = {3, 0, 4, 2};
  REFUSED("planes [3, 4) and rows [0, 2) is empty or outside the 3x4x5 grid",
          chunkrun_grid_read(field.grid, &outside, CHUNKRUN_FLOAT32, lines, 10));
  REFUSED("10 cells of float32", chunkrun_grid_read(field.grid, &box, CHUNKRUN_FLOAT16, lines, 2));
  REFUSED("0x4x5", chunkrun_grid_create_volume(manager, 0, 4, 5, CHUNKRUN_FLOAT32, &field.grid));
}

/* A large value saturates differently in each type, and so tells them apart. */
#define CHECK_TYPE(type, Number, expected)                 \
  do {                                                     \
    Number cell = 1;                                       \
    chunkrun_grid* typed;                                  \
    OK(chunkrun_grid_create(manager, 1, 1, type, &typed)); \
    OK(chunkrun_grid_write(typed, NULL, type, &cell, 1));  \
    OK(chunkrun_grid_copy_from(typed, source));            \
    OK(chunkrun_grid_read(typed, NULL, type, &cell, 1));   \
    CHECK(cell == (expected));                             \
  } while (0)

static void hold_each_type(chunkrun_manager* manager) {
  chunkrun_grid* source;
  OK(chunkrun_grid_create(manager, 1, 1, CHUNKRUN_FLOAT64, &source));
  OK(chunkrun_grid_fill(source, 1e30));
  CHECK_TYPE(CHUNKRUN_INT8, int8_t, INT8_MAX);
  CHECK_TYPE(CHUNKRUN_UINT8, uint8_t, UINT8_MAX);
  CHECK_TYPE(CHUNKRUN_INT16, int16_t, INT16_MAX);
  CHECK_TYPE(CHUNKRUN_UINT16, uint16_t, UINT16_MAX);
  CHECK_TYPE(CHUNKRUN_INT32, int32_t, INT32_MAX);
  CHECK_TYPE(CHUNKRUN_UINT32, uint32_t, UINT32_MAX);
  CHECK_TYPE(CHUNKRUN_INT64, int64_t, INT64_MAX);
  CHECK_TYPE(CHUNKRUN_UINT64, uint64_t, UINT64_MAX);
  CHECK_TYPE(CHUNKRUN_FLOAT32, float, 1e30F);
  CHECK_TYPE(CHUNKRUN_FLOAT64, double, 1e30);
  OK(chunkrun_grid_fill(source, -2));
  CHECK_TYPE(CHUNKRUN_FLOAT16, uint16_t, 0xC000);
}

static int is_near(double found, double expected) {
  return fabs(found - expected) <= 1e-6 * fabs(expected);
}

static void reduce_and_combine(chunkrun_manager* manager) {
  static float v[cells];
  double sum = 0, magnitudes = 0, squares = 0, products = 0;
  int nonzero = 0;
  for (int i = 0; i < cells; ++i) {
    v[i] = (float)(i % 3);
    sum += u[i];
    magnitudes += fabs(u[i]);
    squares += u[i] * u[i];
    products += u[i] * v[i];
    nonzero += u[i] != 0;
  }
  chunkrun_grid *x = grid_with(manager, u), *y = grid_with(manager, v);
  chunkrun_summary summary;
  OK(chunkrun_summarize(x, &summary));
  CHECK(summary.count == cells && summary.nonzero == nonzero && summary.sum == sum);
  CHECK(summary.min == -5 && summary.max == 17 && is_near(summary.mean, sum / cells));
  CHECK(is_near(summary.standard_deviation, sqrt(squares / cells - sum / cells * sum / cells)));
  CHECK(is_near(summary.norm, sqrt(squares)));
  double result;
  OK(chunkrun_dot(x, y, &result));
  CHECK(is_near(result, products));
  OK(chunkrun_nrm2(x, &result));
  CHECK(is_near(result, sqrt(squares)));
  OK(chunkrun_asum(x, &result));
  CHECK(is_near(result, magnitudes));

  OK(chunkrun_axpy(3, x, y));
  OK(chunkrun_scal(0.5, y));
  for (int i = 0; i < cells; ++i) v[i] = 0.5F * (3 * u[i] + v[i]);
  CHECK(has_cells(y, v) && has_cells(x, u));

  chunkrun_manager* other;
  OK(chunkrun_manager_create(NULL, &other));
  REFUSED("another manager", chunkrun_dot(x, grid_with(other, u), &result));
  OK(chunkrun_manager_free(other));
}

void test_grids(chunkrun_manager* manager) {
  fill_pattern(u);
  copy_regions(manager);
  step_a_volume(manager);
  hold_each_type(manager);
  reduce_and_combine(manager);
}
