/* bindings_test.py gives it a folder of inputs, and checks the files that it leaves there. */
#include <stdio.h>

#include "tests.h"

/* Makes the program look as if it had another MPI than chunkrun's. */
int PMPI_Initialized(int* has_begun) {
  return *has_begun = 1;
}

static int has_loaded(const char* library) {
  FILE* maps = fopen("/proc/self/maps", "r");
  char line[4096];
  int is_found = 0;
  while (fgets(line, sizeof line, maps) != NULL) is_found |= strstr(line, library) != NULL;
  fclose(maps);
  return is_found;
}

static void print_devices(void) {
  size_t count;
  chunkrun_device device;
  OK(chunkrun_device_count(&count));
  for (size_t i = 0; i < count; ++i) {
    OK(chunkrun_device_describe(i, &device));
    printf("device %zu: %s, %s, %d\n", i, device.name, device.kind, device.has_float64);
    CHECK(device.memory_bytes > 1 << 20);
  }
  REFUSED("there is no device", chunkrun_device_describe(count, &device));
}

int main(void) {
  CHECK(strcmp(chunkrun_last_message(), "") == 0);
  printf("version %s\n", chunkrun_version());
  print_devices();

  chunkrun_manager* manager;
  OK(chunkrun_manager_create(NULL, &manager));
  test_handles(manager);
  test_options(manager);
  test_grids(manager);
  test_runs(manager);
  test_files(manager);
  test_stores(manager);

  CHECK(has_loaded("/libchunkrun.so") && !has_loaded("/libmpi"));
  REFUSED(HAS_MPI ? "is not the one that chunkrun was built with" : "has no MPI",
          chunkrun_options_set_fortran_communicator(options_of(NULL), 0));
  /* The manager and many handles are left, which must not trouble the exit. */
  return any_check_failed();
}
