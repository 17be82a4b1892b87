#include "tests.h"

static float u[cells];

static void make_arrays(chunkrun_store* store) {
  const chunkrun_array counts = {CHUNKRUN_INT16, 3, {2, 3, 4}, {1, 3, 2}, {0}};
  const char* const dimensions[] = {"time", "y", "x"};
  OK(chunkrun_store_add(store, "group/counts", &counts, dimensions,
                        options_of("nodata", "-1", "compress", "gzip", NULL)));
  const int16_t written[] = {1, 2, 3, 4, 5, 6};
  const chunkrun_slab slab = {3, {1, 1, 0}, {1, 2, 3}};
  OK(chunkrun_store_write(store, "group/counts", &slab, CHUNKRUN_INT16, written, 6));
  int16_t column[3];
  chunkrun_slab down = {3, {1, 0, 2}, {1, 3, 1}};
  OK(chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_INT16, column, 3));
  CHECK(column[0] == -1 && column[1] == 3 && column[2] == 6);

  chunkrun_array found;
  OK(chunkrun_store_describe(store, "/group/counts", &found));
  CHECK(found.type == CHUNKRUN_INT16 && found.axes == 3);
  CHECK(memcmp(found.sides, counts.sides, sizeof found.sides) == 0);
  CHECK(memcmp(found.chunk, counts.chunk, sizeof found.chunk) == 0);

  REFUSED("int16", chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_UINT16, column, 3));
  REFUSED("3", chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_INT16, column, 2));
  REFUSED("more than", chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_INT16, column,
                                           SIZE_MAX / 2 + 4));
  for (down.start[2] = -2; down.start[2] <= 4; down.start[2] += 6)
    REFUSED("outside the 2x3x4",
            chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_INT16, column, 3));
  down.axes = 2;
  REFUSED("2 axes", chunkrun_store_read(store, "group/counts", &down, CHUNKRUN_INT16, column, 3));
  found.axes = 33;
  REFUSED("33 axes", chunkrun_store_add(store, "many", &found, NULL, NULL));
}

static void set_attributes(chunkrun_store* store) {
  const double range[] = {0.5, 9};
  const char* text;
  const double* numbers;
  size_t count;
  OK(chunkrun_store_set_text(store, "/", "title", "a \"store\""));
  OK(chunkrun_store_set_numbers(store, "group/counts", "range", range, 2));
  OK(chunkrun_store_set_text(store, "/", "draft", "yes"));
  OK(chunkrun_store_remove_attribute(store, "/", "draft"));
  OK(chunkrun_store_get_text(store, "/", "title", &text));
  CHECK(strcmp(text, "a \"store\"") == 0);
  OK(chunkrun_store_get_text(store, "/", "draft", &text));
  CHECK(strcmp(text, "") == 0);
  OK(chunkrun_store_get_numbers(store, "group/counts", "range", &numbers, &count));
  CHECK(count == 2 && numbers[0] == 0.5 && numbers[1] == 9);
}

static void exchange_grids(chunkrun_store* store, chunkrun_manager* manager) {
  const chunkrun_array frames = {CHUNKRUN_FLOAT32, 3, {2, rows, cols}, {0}, {0}};
  const chunkrun_slab second = {3, {1, 0, 0}, {1, rows, cols}};
  OK(chunkrun_store_add(store, "frames", &frames, NULL, NULL));
  OK(chunkrun_store_write_grid(store, "frames", &second, grid_with(manager, u), NULL));
  chunkrun_grid* grid;
  OK(chunkrun_store_attach(store, "frames", &second, manager, NULL, &grid));
  CHECK(has_cells(grid, u));
  chunkrun_grid_info info;
  OK(chunkrun_store_attach(store, "frames", &second, manager,
                           options_of("precision", "float64", NULL), &grid));
  OK(chunkrun_grid_describe(grid, &info));
  CHECK(info.type == CHUNKRUN_FLOAT64);
}

void test_stores(chunkrun_manager* manager) {
  fill_pattern(u);
  chunkrun_store *store, *second;
  OK(chunkrun_store_create("store.data", options_of("format", "hdf5", NULL), &store));
  make_arrays(store);
  set_attributes(store);
  exchange_grids(store, manager);
  OK(chunkrun_store_commit(store));
  REFUSED("store.data", chunkrun_store_open("store.data", 1, NULL, &second));

  chunkrun_names names;
  OK(chunkrun_store_remove(store, "frames"));
  OK(chunkrun_store_array_names(store, &names));
  CHECK(names.count == 1 && strcmp(names.names[0], "/group/counts") == 0);
  OK(chunkrun_store_discard(store));
  OK(chunkrun_store_array_names(store, &names));
  CHECK(names.count == 2);
  OK(chunkrun_store_remove(store, "frames"));
  OK(chunkrun_store_free(store));

  OK(chunkrun_store_open("store.data", 0, NULL, &store));
  REFUSED("not open for writing", chunkrun_store_remove(store, "frames"));
  OK(chunkrun_store_free(store));
}
