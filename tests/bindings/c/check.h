/* Checks that print what failed and go on, and what the C tests share. */
#ifndef CHECK_H
#define CHECK_H

#include <chunkrun/chunkrun.h>
#include <string.h>

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define OK(call) FAILS(CHUNKRUN_OK, "", call)
/* The message must have `words` in it. */
#define FAILS(status, words, call) check_status(call, status, words, __FILE__, __LINE__)
#define REFUSED(words, call) FAILS(CHUNKRUN_USAGE_ERROR, words, call)

void check_that(int holds, const char* text, const char* file, int line);
void check_status(chunkrun_status status, chunkrun_status expected, const char* words,
                  const char* file, int line);
/* The program's exit status. */
int any_check_failed(void);

/* From pairs of a name and a value, and then null. */
chunkrun_options* options_of(const char* name, ...);

enum { rows = 96, cols = 160, cells = rows * cols };

/* Whole numbers with no symmetry. */
void fill_pattern(float* u);
/* The built-in `heat` with alpha = 1/8, on a grid that wraps. */
void step_heat(float* u, int steps);
chunkrun_stencil* load_heat(void);
chunkrun_grid* grid_with(chunkrun_manager* manager, const float* u);
int has_cells(const chunkrun_grid* grid, const float* u);

#endif
