#include <pthread.h>

#include "tests.h"

#define BAD(call) FAILS(CHUNKRUN_BAD_HANDLE, words, call)

/* Good handles, for the other arguments. */
static chunkrun_options* options;
static chunkrun_manager* manager;
static chunkrun_stencil* stencil;
static chunkrun_grid* grid;
static chunkrun_store* store;

static float cell;
static double number;
static const int64_t one = 1;
static const char* text = "plate.nc:/t";
static chunkrun_names names;
static chunkrun_array array = {CHUNKRUN_FLOAT32, 2, {1, 1}, {0}, {0}};
static chunkrun_grid* made;

static void ignore_warning(void* data, const char* message) {
  (void)data, (void)message;
}

static void ignore_progress(void* data, double share) {
  (void)data, (void)share;
}

static void ignore_record(void* data, int64_t step, double value) {
  (void)data, (void)step, (void)value;
}

/* Each of these five gives `bad` to every argument that takes that kind of handle. */
static void try_as_options(void* bad, const char* words) {
  BAD(chunkrun_options_set(bad, "seed", "1"));
  BAD(chunkrun_options_set_integer(bad, "seed", 1));
  BAD(chunkrun_options_set_fortran_communicator(bad, 0));
  BAD(chunkrun_options_on_warning(bad, ignore_warning, NULL, NULL));
  BAD(chunkrun_options_on_progress(bad, ignore_progress, NULL, NULL));
  BAD(chunkrun_options_on_record(bad, "mass", ignore_record, NULL, NULL));
  BAD(chunkrun_options_cancel(bad));
  BAD(chunkrun_options_renew(bad));
  if (bad == NULL) return;
  chunkrun_manager* made_manager;
  chunkrun_store* made_store;
  chunkrun_field field = {"u", grid};
  BAD(chunkrun_options_free(bad));
  BAD(chunkrun_manager_create(bad, &made_manager));
  BAD(chunkrun_add_missing_fields(stencil, &field, 1, bad));
  BAD(chunkrun_simulate(stencil, &field, 1, 0, 1, bad, NULL));
  BAD(chunkrun_simulate_queued(stencil, &field, 1, 0, 1, bad));
  BAD(chunkrun_save("never.h5", &field, 1, bad));
  BAD(chunkrun_attach(manager, text, bad, &made));
  BAD(chunkrun_attach_fields(manager, &text, &field, 1, bad));
  BAD(chunkrun_run_job(stencil, 1, bad, NULL));
  BAD(chunkrun_store_create("never.zarr", bad, &made_store));
  BAD(chunkrun_store_open("plate.nc", 0, bad, &made_store));
  BAD(chunkrun_store_add(store, "b", &array, NULL, bad));
  BAD(chunkrun_store_attach(store, "a", NULL, manager, bad, &made));
  BAD(chunkrun_store_write_grid(store, "a", NULL, grid, bad));
}

static void try_as_manager(void* bad, const char* words) {
  chunkrun_statistics statistics;
  chunkrun_field field = {"u", NULL};
  if (bad != NULL) BAD(chunkrun_manager_free(bad));
  BAD(chunkrun_manager_wait(bad));
  BAD(chunkrun_manager_statistics(bad, 0, &statistics));
  BAD(chunkrun_grid_create(bad, 1, 1, CHUNKRUN_FLOAT32, &made));
  BAD(chunkrun_attach(bad, text, NULL, &made));
  BAD(chunkrun_attach_fields(bad, &text, &field, 1, NULL));
  BAD(chunkrun_store_attach(store, "a", NULL, bad, NULL, &made));
}

static void try_as_stencil(void* bad, const char* words) {
  chunkrun_field field = {"u", grid};
  if (bad != NULL) BAD(chunkrun_stencil_free(bad));
  BAD(chunkrun_stencil_field_names(bad, &names));
  BAD(chunkrun_stencil_set_param(bad, "alpha", 0));
  BAD(chunkrun_stencil_set_table(bad, "w", 1, &one, &number, 1));
  BAD(chunkrun_stencil_add_record(bad, "mass = grid_sum(u)"));
  BAD(chunkrun_stencil_stop_when(bad, "max(u) < 1", 1));
  BAD(chunkrun_add_missing_fields(bad, &field, 1, NULL));
  BAD(chunkrun_simulate(bad, &field, 1, 0, 1, NULL, NULL));
  BAD(chunkrun_simulate_queued(bad, &field, 1, 0, 1, NULL));
  BAD(chunkrun_run_job(bad, 1, NULL, NULL));
}

static void use_as_grid(void* bad, const char* words) {
  chunkrun_grid_info info;
  chunkrun_summary summary;
  int64_t step;
  chunkrun_field fields[] = {{"u", grid}, {"v", bad}};
  BAD(chunkrun_grid_clone(bad, &made));
  BAD(chunkrun_grid_describe(bad, &info));
  BAD(chunkrun_grid_step(bad, &step));
  BAD(chunkrun_grid_read(bad, NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_grid_write(bad, NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_grid_read_own(bad, NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_grid_write_own(bad, NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_grid_fill(bad, 1));
  BAD(chunkrun_grid_copy_from(bad, grid));
  BAD(chunkrun_grid_copy_from(grid, bad));
  BAD(chunkrun_summarize(bad, &summary));
  BAD(chunkrun_dot(bad, grid, &number));
  BAD(chunkrun_dot(grid, bad, &number));
  BAD(chunkrun_nrm2(bad, &number));
  BAD(chunkrun_asum(bad, &number));
  BAD(chunkrun_axpy(1, bad, grid));
  BAD(chunkrun_axpy(1, grid, bad));
  BAD(chunkrun_scal(1, bad));
  if (bad != NULL) BAD(chunkrun_add_missing_fields(stencil, fields, 2, NULL));
  BAD(chunkrun_simulate(stencil, fields, 2, 0, 1, NULL, NULL));
  BAD(chunkrun_simulate_queued(stencil, fields, 2, 0, 1, NULL));
  BAD(chunkrun_save("never.h5", fields, 2, NULL));
  BAD(chunkrun_store_write_grid(store, "a", NULL, bad, NULL));
}

static void try_as_grid(void* bad, const char* words) {
  if (bad != NULL) BAD(chunkrun_grid_free(bad));
  use_as_grid(bad, words);
}

static void try_as_store(void* bad, const char* words) {
  chunkrun_array described;
  const char* lent_text;
  const double* lent_numbers;
  size_t count;
  if (bad != NULL) BAD(chunkrun_store_free(bad));
  BAD(chunkrun_store_commit(bad));
  BAD(chunkrun_store_discard(bad));
  BAD(chunkrun_store_array_names(bad, &names));
  BAD(chunkrun_store_describe(bad, "a", &described));
  BAD(chunkrun_store_add(bad, "b", &array, NULL, NULL));
  BAD(chunkrun_store_remove(bad, "a"));
  BAD(chunkrun_store_read(bad, "a", NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_store_write(bad, "a", NULL, CHUNKRUN_FLOAT32, &cell, 1));
  BAD(chunkrun_store_attach(bad, "a", NULL, manager, NULL, &made));
  BAD(chunkrun_store_write_grid(bad, "a", NULL, grid, NULL));
  BAD(chunkrun_store_get_text(bad, "a", "units", &lent_text));
  BAD(chunkrun_store_set_text(bad, "a", "units", "K"));
  BAD(chunkrun_store_get_numbers(bad, "a", "range", &lent_numbers, &count));
  BAD(chunkrun_store_set_numbers(bad, "a", "range", &number, 1));
  BAD(chunkrun_store_remove_attribute(bad, "a", "units"));
}

static void try_every_bad_handle(void) {
  void (*const tries[])(void*, const char*) = {try_as_options, try_as_manager, try_as_stencil,
                                               try_as_grid, try_as_store};
  void* const good[] = {options, manager, stencil, grid, store};

  chunkrun_options* old_options = options_of(NULL);
  chunkrun_stencil* old_stencil = load_heat();
  chunkrun_manager* old_manager;
  chunkrun_grid *old_grid, *orphan;
  chunkrun_store* old_store;
  OK(chunkrun_manager_create(NULL, &old_manager));
  OK(chunkrun_grid_create(old_manager, 1, 1, CHUNKRUN_FLOAT32, &old_grid));
  OK(chunkrun_grid_clone(old_grid, &orphan));
  OK(chunkrun_store_open("plate.nc", 0, NULL, &old_store));
  OK(chunkrun_options_free(old_options));
  OK(chunkrun_stencil_free(old_stencil));
  OK(chunkrun_grid_free(old_grid));
  OK(chunkrun_manager_free(old_manager));
  OK(chunkrun_store_free(old_store));
  void* const stale[] = {old_options, old_manager, old_stencil, old_grid, old_store};
  /* An allocator would give these the addresses of the freed ones. */
  options_of(NULL);
  load_heat();

  for (int kind = 0; kind < 5; ++kind) {
    tries[kind](NULL, "is null");
    tries[kind](stale[kind], "has been freed");
    tries[kind](&number, "was never made");
    for (int other = 0; other < 5; ++other) {
      if (other != kind) tries[kind](good[other], "was given in place of");
    }
  }
  use_as_grid(orphan, "manager has been freed");
  OK(chunkrun_grid_free(orphan));
  FAILS(CHUNKRUN_BAD_HANDLE, "has been freed", chunkrun_grid_free(orphan));
  OK(chunkrun_grid_free(NULL));
}

static void try_null_arguments(void) {
  const char* const null = "cannot be null";
  chunkrun_stencil* made_stencil = stencil;
  chunkrun_field nameless = {NULL, grid};
  REFUSED(null, chunkrun_stencil_parse(NULL, &made_stencil));
  CHECK(made_stencil == NULL);
  REFUSED(null, chunkrun_options_create(NULL));
  REFUSED(null, chunkrun_options_set(options, NULL, "1"));
  REFUSED(null, chunkrun_options_set(options, "seed", NULL));
  REFUSED(null, chunkrun_options_on_progress(options, NULL, NULL, NULL));
  REFUSED(null, chunkrun_summarize(grid, NULL));
  REFUSED(null, chunkrun_stencil_set_table(stencil, "w", 1, NULL, &number, 1));
  REFUSED(null, chunkrun_simulate(stencil, NULL, 1, 0, 1, NULL, NULL));
  REFUSED(null, chunkrun_simulate(stencil, &nameless, 1, 0, 1, NULL, NULL));
  REFUSED("at least one field", chunkrun_simulate(stencil, NULL, 0, 0, 1, NULL, NULL));
  REFUSED(null, chunkrun_attach(manager, NULL, NULL, &made));
  REFUSED(null, chunkrun_store_add(store, "b", NULL, NULL, NULL));
  REFUSED(null, chunkrun_store_read(store, "a", NULL, CHUNKRUN_FLOAT32, NULL, 1));
  REFUSED("the buffer has 0", chunkrun_grid_read(grid, NULL, CHUNKRUN_FLOAT32, NULL, 1));
}

/* Returns null unless it fails for another reason than the manager's going. */
static void* work_until_freed(void* shared) {
  const int starts_clean = strcmp(chunkrun_last_message(), "") == 0;
  chunkrun_grid* own;
  chunkrun_status status;
  do {
    status = chunkrun_grid_create(shared, 4, 4, CHUNKRUN_FLOAT32, &own);
    if (status == CHUNKRUN_OK) status = chunkrun_grid_fill(own, 1);
    if (chunkrun_grid_free(own) != CHUNKRUN_OK) return shared;
  } while (status == CHUNKRUN_OK);
  return starts_clean && status == CHUNKRUN_BAD_HANDLE ? NULL : shared;
}

static void free_a_manager_under_threads(void) {
  chunkrun_manager* shared;
  pthread_t threads[3];
  OK(chunkrun_manager_create(NULL, &shared));
  REFUSED("no option", chunkrun_options_set(options, "this_threads", "1"));
  for (int i = 0; i < 3; ++i) pthread_create(&threads[i], NULL, work_until_freed, shared);
  for (int i = 0; i < 100; ++i) OK(chunkrun_manager_wait(shared));
  OK(chunkrun_manager_free(shared));
  for (int i = 0; i < 3; ++i) {
    void* problem;
    pthread_join(threads[i], &problem);
    CHECK(problem == NULL);
  }
  CHECK(strstr(chunkrun_last_message(), "this_threads") != NULL);
}

void test_handles(chunkrun_manager* shared) {
  manager = shared;
  options = options_of(NULL);
  stencil = load_heat();
  OK(chunkrun_grid_create(manager, 1, 1, CHUNKRUN_FLOAT32, &grid));
  OK(chunkrun_store_create("handles.zarr", NULL, &store));
  OK(chunkrun_store_add(store, "a", &array, NULL, NULL));
  try_every_bad_handle();
  try_null_arguments();
  free_a_manager_under_threads();
  OK(chunkrun_store_free(store));
}
