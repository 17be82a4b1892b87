#include "tests.h"

static void ignore_warning(void* data, const char* message) {
  (void)data, (void)message;
}

static void count_release(void* data) {
  ++*(int*)data;
}

static void refuse_bad_options(chunkrun_manager* manager) {
  chunkrun_options* options = options_of(NULL);
  REFUSED("Did you mean 'device_memory'", chunkrun_options_set(options, "device-memory", "1M"));
  const char* const checked[] = {"device_memory", "host_memory",
                                 "tile",          "boundary",
                                 "precision",     "fast_math",
                                 "seed",          "epoch",
                                 "record_every",  "raw",
                                 "align",         "force",
                                 "format",        "compress",
                                 "dtype",         "nodata",
                                 "wait",          "source",
                                 "receivers",     "size",
                                 "every",         "checkpoint_every",
                                 "kernel",        "resume",
                                 "time_limit"};
  for (size_t i = 0; i < sizeof checked / sizeof *checked; ++i)
    REFUSED("'nonsense'", chunkrun_options_set(options, checked[i], "nonsense"));
  REFUSED("a whole number from 1", chunkrun_options_set_integer(options, "epoch", 0));

  /* None of those has left a trace, or else one of these two would refuse it. */
  chunkrun_grid* grid;
  OK(chunkrun_attach(manager, "plate.nc:/t", options, &grid));
  REFUSED("input", chunkrun_run_job(NULL, 0, options, NULL));

  chunkrun_manager* made;
  REFUSED("'boundary' would have no effect",
          chunkrun_manager_create(options_of("boundary", "wrap", NULL), &made));
  REFUSED("'absent'", chunkrun_manager_create(options_of("scratch", "absent", NULL), &made));
  REFUSED("99", chunkrun_manager_create(options_of("devices", "99", NULL), &made));
}

static void release_data_once(void) {
  int released = 0;
  chunkrun_options* options = options_of(NULL);
  chunkrun_manager* manager;
  OK(chunkrun_options_on_warning(options, ignore_warning, &released, count_release));
  OK(chunkrun_manager_create(options, &manager));
  OK(chunkrun_options_free(options));
  CHECK(released == 0);
  OK(chunkrun_manager_free(manager));
  CHECK(released == 1);
  FAILS(CHUNKRUN_BAD_HANDLE, "freed",
        chunkrun_options_on_warning(options, ignore_warning, &released, count_release));
  CHECK(released == 2);
}

static void take_a_share_of_the_device(void) {
  chunkrun_device device;
  chunkrun_manager* manager;
  chunkrun_statistics statistics;
  OK(chunkrun_device_describe(0, &device));
  OK(chunkrun_manager_create(options_of("devices", "0,0", "device_memory", "25%", NULL), &manager));
  OK(chunkrun_manager_statistics(manager, 1, &statistics));
  CHECK(statistics.devices == 2 && statistics.device_budget_bytes == device.memory_bytes / 4);
  REFUSED("there is no device 2", chunkrun_manager_statistics(manager, 2, &statistics));
  OK(chunkrun_manager_free(manager));
}

void test_options(chunkrun_manager* manager) {
  refuse_bad_options(manager);
  release_data_once();
  take_a_share_of_the_device();
}
