#include <math.h>
#include <stdio.h>

#include "tests.h"

static float u[cells];

static void keep_warning(void* data, const char* message) {
  snprintf(data, 1000, "%s", message);
}

static void attach_files(chunkrun_manager* manager) {
  chunkrun_grid* grid;
  OK(chunkrun_attach(manager, "plate.nc:/t", NULL, &grid));
  CHECK(has_cells(grid, u));
  REFUSED("absent.nc", chunkrun_attach(manager, "absent.nc", NULL, &grid));

  double decoded[2];
  float raw[2];
  OK(chunkrun_attach(manager, "packed.h5:/p[1:,:2]", options_of("precision", "float64", NULL),
                     &grid));
  OK(chunkrun_grid_read(grid, NULL, CHUNKRUN_FLOAT64, decoded, 2));
  CHECK(decoded[0] == 2 && isnan(decoded[1]));
  OK(chunkrun_attach(manager, "packed.h5:/p[1:,:2]", options_of("raw", "true", NULL), &grid));
  OK(chunkrun_grid_read(grid, NULL, CHUNKRUN_FLOAT32, raw, 2));
  CHECK(raw[0] == 4 && raw[1] == -1);

  /* This warns on stderr. */
  const char* const inputs[] = {"plate.nc:/t", "flipped.nc:/t"};
  chunkrun_field fields[] = {{"a", NULL}, {"b", NULL}};
  OK(chunkrun_attach_fields(manager, inputs, fields, 2, NULL));
  CHECK(has_cells(fields[0].grid, u) && has_cells(fields[1].grid, u));
  OK(chunkrun_attach_fields(manager, inputs, fields, 2, options_of("align", "position", NULL)));
  CHECK(has_cells(fields[0].grid, u) && !has_cells(fields[1].grid, u));
}

static void save_grids(void) {
  static char warning[1000];
  chunkrun_manager* manager;
  chunkrun_options* options = options_of(NULL);
  OK(chunkrun_options_on_warning(options, keep_warning, warning, NULL));
  OK(chunkrun_manager_create(options, &manager));
  chunkrun_field fields[] = {{"t", NULL}, {"bytes", grid_with(manager, u)}};
  OK(chunkrun_attach(manager, "plate.nc:/t", NULL, &fields[0].grid));

  OK(chunkrun_save("saved.nc", fields, 1, NULL));
  REFUSED("exists", chunkrun_save("saved.nc", fields, 2, NULL));
  options = options_of("force", "1", "compress", "gzip:3", "history", "from C", "dtype", "float64",
                       "dtype", "bytes=uint8", "nodata", "bytes=200", NULL);
  REFUSED("'bytes', which is not among 't'", chunkrun_save("saved.nc", fields, 1, options));
  CHECK(warning[0] == '\0');
  OK(chunkrun_save("saved.nc", fields, 2, options));
  CHECK(strstr(warning, "uint8") != NULL);
  OK(chunkrun_save("saved-as-zarr", fields, 1, options_of("format", "zarr2", NULL)));
  OK(chunkrun_options_cancel(options));
  FAILS(CHUNKRUN_CANCELLED, "stopped", chunkrun_save("never.h5", fields, 2, options));

  /* The file loses its cells after it is attached. */
  OK(chunkrun_attach(manager, "flipped.nc:/t", NULL, &fields[0].grid));
  fclose(fopen("flipped.nc", "w"));
  FAILS(CHUNKRUN_IO_ERROR, "flipped.nc", chunkrun_save("never.h5", fields, 1, NULL));
  OK(chunkrun_manager_free(manager));
}

static void run_jobs(void) {
  chunkrun_stencil* heat = load_heat();
  chunkrun_report report;
  OK(chunkrun_run_job(heat, 6,
                      options_of("input", "plate.nc:/t", "output", "job.nc", "boundary", "wrap",
                                 "every", "3", "preview", "job.png", "trace", "job.json", NULL),
                      &report));
  CHECK(report.step == 6);
  OK(chunkrun_run_job(NULL, 0,
                      options_of("input", "plate.nc:/t[:4]", "output", "copy.h5:/part", "dtype",
                                 "uint64", "nodata", "18446744073709551614", NULL),
                      NULL));

  chunkrun_options* batch =
      options_of("input", "plate.nc:/t", "output", "resumed.nc", "boundary", "wrap", "resume",
                 "true", "checkpoint_every", "2", "time_limit", "0.000000001s", NULL);
  REFUSED("need a folder", chunkrun_run_job(heat, 6, batch, &report));
  OK(chunkrun_options_set(batch, "checkpoint", "saves"));
  FAILS(CHUNKRUN_CANCELLED, "with a checkpoint", chunkrun_run_job(heat, 6, batch, &report));
  CHECK(report.step < 6);
  OK(chunkrun_options_set(batch, "time_limit", "100h"));
  OK(chunkrun_run_job(heat, 6, batch, &report));

  /* Each refusal shows that the option reached the job, with no more kernels to compile. */
  const char* const refusals[][3] = {{"table", "nothing=plate.nc:/x", "'nothing'"},
                                     {"source", "nothing@0,0=1", "'nothing'"},
                                     {"receivers", "line=u[0,:]", "'line'"},
                                     {"size", "5x6", "5x6"},
                                     {"share", "a/b", "'a/b'"}};
  for (size_t i = 0; i < sizeof refusals / sizeof *refusals; ++i) {
    chunkrun_options* options = options_of("input", "plate.nc:/t", "output", "never.h5",
                                           refusals[i][0], refusals[i][1], NULL);
    REFUSED(refusals[i][2], chunkrun_run_job(heat, 1, options, NULL));
  }
}

static void run_volume_job(chunkrun_manager* manager) {
  chunkrun_stencil* places;
  OK(chunkrun_stencil_parse("u = 100 * plane + 10 * row + col", &places));
  OK(chunkrun_run_job(places, 1, options_of("size", "3x4x5", "output", "volume.h5", NULL), NULL));
  OK(chunkrun_stencil_free(places));
  chunkrun_grid* volume;
  float found[60];
  OK(chunkrun_attach(manager, "volume.h5", NULL, &volume));
  OK(chunkrun_grid_read(volume, NULL, CHUNKRUN_FLOAT32, found, 60));
  CHECK(found[27] == 112 && found[59] == 234);
}

void test_files(chunkrun_manager* manager) {
  fill_pattern(u);
  attach_files(manager);
  save_grids();
  run_jobs();
  run_volume_job(manager);
}
