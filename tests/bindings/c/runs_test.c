#include "tests.h"

static float u[cells];

static void run_within_budgets(void) {
  chunkrun_manager* manager;
  OK(chunkrun_manager_create(
      options_of("device_memory", "48K", "host_memory", "32K", "tile", "16x32", NULL), &manager));
  fill_pattern(u);
  const chunkrun_field field = {"u", grid_with(manager, u)};
  chunkrun_report report;
  int64_t step;
  OK(chunkrun_simulate(load_heat(), &field, 1, 3, 4, options_of("boundary", "wrap", NULL),
                       &report));
  OK(chunkrun_grid_step(field.grid, &step));
  step_heat(u, 4);
  CHECK(has_cells(field.grid, u) && report.step == 7 && step == 7);
  CHECK(report.seconds > 0 && !report.converged);

  chunkrun_statistics counts;
  OK(chunkrun_manager_statistics(manager, 0, &counts));
  CHECK(counts.ranks == 1 && counts.devices == 1 && counts.halo_bytes == 0);
  CHECK(counts.device_budget_bytes == 48 << 10 && counts.host_budget_bytes == 32 << 10);
  CHECK(counts.device_peak_bytes > 0 && counts.device_peak_bytes <= counts.device_budget_bytes);
  CHECK(counts.host_peak_bytes > 0 && counts.host_peak_bytes <= counts.host_budget_bytes);
  CHECK(counts.bytes_up >= (int64_t)sizeof u && counts.bytes_down > 0 && counts.bytes_spilled > 0);
  CHECK(counts.evictions > 0 && counts.launches > 0);

  FAILS(CHUNKRUN_BUDGET_ERROR, "smallest",
        chunkrun_simulate(load_heat(), &field, 1, 0, 100,
                          options_of("boundary", "wrap", "epoch", "100", NULL), &report));
  CHECK(has_cells(field.grid, u) && report.step == 0);
  OK(chunkrun_manager_free(manager));
}

static void queue_short_runs(chunkrun_manager* manager) {
  fill_pattern(u);
  const chunkrun_field field = {"u", grid_with(manager, u)};
  chunkrun_stencil* heat = load_heat();
  chunkrun_options* ring = options_of("boundary", "wrap", NULL);
  for (int step = 0; step < 9; ++step) OK(chunkrun_simulate_queued(heat, &field, 1, step, 1, ring));
  OK(chunkrun_stencil_free(heat));
  OK(chunkrun_options_free(ring));
  step_heat(u, 9);
  CHECK(has_cells(field.grid, u));

  chunkrun_manager* small;
  OK(chunkrun_manager_create(options_of("device_memory", "4K", "tile", "16x32", NULL), &small));
  const chunkrun_field too_large = {"u", grid_with(small, u)};
  OK(chunkrun_simulate_queued(load_heat(), &too_large, 1, 0, 1,
                              options_of("boundary", "wrap", NULL)));
  FAILS(CHUNKRUN_BUDGET_ERROR, "smallest", chunkrun_manager_wait(small));
  OK(chunkrun_manager_wait(small));
  OK(chunkrun_manager_free(small));
}

typedef struct Watcher {
  chunkrun_options* options;
  chunkrun_grid* grid;
  double cancels_at;
  double share;
} Watcher;

static void watch(void* data, double share) {
  Watcher* watcher = data;
  CHECK(share >= watcher->share && share <= 1);
  watcher->share = share;
  REFUSED("a callback cannot use a grid", chunkrun_grid_fill(watcher->grid, 0));
  if (share >= watcher->cancels_at) OK(chunkrun_options_cancel(watcher->options));
}

static void cancel_and_go_on(chunkrun_manager* manager) {
  fill_pattern(u);
  const chunkrun_field field = {"u", grid_with(manager, u)};
  chunkrun_stencil* heat = load_heat();
  Watcher watcher = {options_of("boundary", "wrap", "epoch", "2", NULL), field.grid, 1e-12, 0};
  OK(chunkrun_options_on_progress(watcher.options, watch, &watcher, NULL));
  FAILS(CHUNKRUN_CANCELLED, "stopped",
        chunkrun_simulate(heat, &field, 1, 0, 200, watcher.options, NULL));
  int64_t step;
  OK(chunkrun_grid_step(field.grid, &step));
  CHECK(step > 0);
  FAILS(CHUNKRUN_CANCELLED, "stopped",
        chunkrun_simulate(heat, &field, 1, step, 6, watcher.options, NULL));

  OK(chunkrun_options_renew(watcher.options));
  watcher.cancels_at = 2;
  watcher.share = 0;
  OK(chunkrun_simulate(heat, &field, 1, step, 6, watcher.options, NULL));
  step_heat(u, (int)step + 6);
  CHECK(has_cells(field.grid, u) && watcher.share == 1);
}

static void keep_record(void* data, int64_t steps_done, double value) {
  if (steps_done < 10) ((double*)data)[steps_done] = value;
}

/* fortran/runs_test.f90 has the same stencil, so that the driver compiles it once. */
static void use_the_language(chunkrun_manager* manager) {
  chunkrun_stencil* drift;
  OK(
      chunkrun_stencil_parse("param gain = 1; table w; init bias = 2\n"
                             "u = gain * u[0,1] + w[row % 2, col % 3] + bias; noise = random()",
                             &drift));
  chunkrun_names names;
  OK(chunkrun_stencil_field_names(drift, &names));
  CHECK(names.count == 3 && strcmp(names.names[0], "bias") == 0 &&
        strcmp(names.names[1], "u") == 0);

  const int64_t sides[] = {2, 3};
  const double w[] = {1, 2, 3, 4, 5, 6};
  REFUSED("'w'", chunkrun_stencil_set_table(drift, "w", 2, sides, w, 5));
  OK(chunkrun_stencil_set_table(drift, "w", 2, sides, w, 6));
  REFUSED("Did you mean 'gain'", chunkrun_stencil_set_param(drift, "gian", 2));
  OK(chunkrun_stencil_set_param(drift, "gain", 2));
  OK(chunkrun_stencil_add_record(drift, "mass = grid_sum(u)"));
  REFUSED("no stop test", chunkrun_stencil_stop_when(drift, NULL, 3));
  OK(chunkrun_stencil_stop_when(drift, "max(u) > 60", 100));
  OK(chunkrun_stencil_stop_when(drift, NULL, 3));

  double masses[10] = {0};
  chunkrun_options* options = options_of("boundary", "wrap", "record_every", "2", NULL);
  OK(chunkrun_options_on_record(options, "mass", keep_record, masses, NULL));
  chunkrun_field fields[] = {{"u", NULL}, {"bias", NULL}, {"noise", NULL}, {"other", NULL}};
  OK(chunkrun_grid_create(manager, 4, 7, CHUNKRUN_FLOAT64, &fields[0].grid));
  REFUSED("'bias'", chunkrun_simulate(drift, fields, 1, 0, 1, options, NULL));
  REFUSED("no field 'other'", chunkrun_add_missing_fields(drift, fields, 4, options));
  CHECK(fields[1].grid == NULL);
  OK(chunkrun_add_missing_fields(drift, fields, 3, options));
  chunkrun_report report;
  OK(chunkrun_simulate(drift, fields, 3, 0, 100, options, &report));

  /* The largest cell is at most 56 after three steps, so the test first holds after six. */
  CHECK(report.converged && report.step == 6);
  double old[4][7], expected[4][7] = {{0}}, found[4][7];
  for (int step = 1; step <= 6; ++step) {
    double mass = 0;
    memcpy(old, expected, sizeof old);
    for (int r = 0; r < 4; ++r) {
      for (int c = 0; c < 7; ++c)
        mass += expected[r][c] = 2 * old[r][(c + 1) % 7] + w[r % 2 * 3 + c % 3] + 2;
    }
    CHECK(masses[step] == (step % 2 == 0 ? mass : 0));
  }
  OK(chunkrun_grid_read(fields[0].grid, NULL, CHUNKRUN_FLOAT64, found, 28));
  CHECK(memcmp(found, expected, sizeof found) == 0);

  chunkrun_summary noise[3];
  for (int i = 0; i < 3; ++i) {
    OK(chunkrun_options_set_integer(options, "seed", i % 2));
    OK(chunkrun_simulate(drift, fields, 3, 0, 2, options, NULL));
    OK(chunkrun_summarize(fields[2].grid, &noise[i]));
  }
  CHECK(noise[0].sum != noise[1].sum && noise[0].sum == noise[2].sum);
}

static void leave_a_field_out(chunkrun_manager* manager) {
  chunkrun_stencil* stencil;
  OK(chunkrun_stencil_parse(
      "param alpha = 0.125; u = u + alpha * (u[-1,0] + u[1,0] + u[0,-1] + u[0,1] - 4*u); v = 2*u",
      &stencil));
  fill_pattern(u);
  const chunkrun_field fields[] = {{"u", grid_with(manager, u)}, {"w", grid_with(manager, u)}};
  chunkrun_options* ring = options_of("boundary", "wrap", NULL);
  REFUSED("no field 'w'", chunkrun_simulate(stencil, fields, 2, 0, 6, ring, NULL));
  OK(chunkrun_simulate(stencil, fields, 1, 0, 6, ring, NULL));
  step_heat(u, 6);
  CHECK(has_cells(fields[0].grid, u));
}

static void refuse_bad_runs(chunkrun_manager* manager) {
  chunkrun_stencil* stencil;
  REFUSED("u = u +", chunkrun_stencil_parse("u = u +", &stencil));
  REFUSED("Did you mean 'heat'", chunkrun_stencil_load("haet", &stencil));
  chunkrun_names names;
  OK(chunkrun_built_in_names(&names));
  CHECK(names.count > 10);
  for (size_t i = 0; i < names.count; ++i) OK(chunkrun_stencil_load(names.names[i], &stencil));

  stencil = load_heat();
  chunkrun_grid* grid = grid_with(manager, u);
  const chunkrun_field twice[] = {{"u", grid}, {"u", grid}};
  REFUSED("given twice", chunkrun_simulate(stencil, twice, 2, 0, 1, NULL, NULL));
  REFUSED("do not lie between", chunkrun_simulate(stencil, twice, 1, 5, -1, NULL, NULL));
  REFUSED("do not lie between", chunkrun_simulate(stencil, twice, 1, 5, INT64_MAX, NULL, NULL));
  REFUSED("float64", chunkrun_simulate(stencil, twice, 1, 0, 1,
                                       options_of("precision", "float64", NULL), NULL));
  OK(chunkrun_stencil_set_param(stencil, "alpha", 1));
  REFUSED("unstable", chunkrun_simulate(stencil, twice, 1, 0, 1, NULL, NULL));
}

void test_runs(chunkrun_manager* manager) {
  run_within_budgets();
  queue_short_runs(manager);
  cancel_and_go_on(manager);
  use_the_language(manager);
  leave_a_field_out(manager);
  refuse_bad_runs(manager);
}
