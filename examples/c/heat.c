/* Spreads heat from a hot square, on a grid four times the size of its device budget.
 *
 *   cc heat.c $(pkg-config --cflags --libs chunkrun) -o heat
 *   ./heat [OUTPUT.h5]
 */
#include <chunkrun/chunkrun.h>
#include <stdio.h>
#include <stdlib.h>

enum { side = 1024, spot = 100 };

static void check(chunkrun_status status) {
  if (status == CHUNKRUN_OK) return;
  fprintf(stderr, "%s\n", chunkrun_last_message());
  exit(EXIT_FAILURE);
}

int main(int argc, char** argv) {
  chunkrun_options* budget;
  chunkrun_manager* manager;
  check(chunkrun_options_create(&budget));
  check(chunkrun_options_set(budget, "device_memory", "1MiB"));
  check(chunkrun_manager_create(budget, &manager));
  check(chunkrun_options_free(budget));

  static float hot[spot * spot];
  for (int i = 0; i < spot * spot; ++i) hot[i] = 1;
  const chunkrun_box square = {0, 200, spot, 200 + spot};
  chunkrun_grid* u;
  check(chunkrun_grid_create(manager, side, side, CHUNKRUN_FLOAT32, &u));
  check(chunkrun_grid_write(u, &square, CHUNKRUN_FLOAT32, hot, spot * spot));

  chunkrun_stencil* heat;
  chunkrun_options* ring;
  check(chunkrun_stencil_load("heat", &heat));
  check(chunkrun_stencil_set_param(heat, "alpha", 0.125));
  check(chunkrun_options_create(&ring));
  check(chunkrun_options_set(ring, "boundary", "wrap"));
  const chunkrun_field fields[] = {{"u", u}};
  check(chunkrun_simulate(heat, fields, 1, 0, 50, ring, NULL));

  chunkrun_summary summary;
  check(chunkrun_summarize(u, &summary));
  printf("total heat %.1f, hottest cell %.3f\n", summary.sum, summary.max);
  if (argc > 1) check(chunkrun_save(argv[1], fields, 1, NULL));

  check(chunkrun_options_free(ring));
  check(chunkrun_stencil_free(heat));
  check(chunkrun_grid_free(u));
  check(chunkrun_manager_free(manager));
  return EXIT_SUCCESS;
}
