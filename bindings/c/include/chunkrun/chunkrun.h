/* chunkrun from C99: stencils on grids larger than a device's memory. See docs/c-and-fortran.md.
 *
 * A call returns once it has taken effect, and keeps none of the caller's strings or arrays. Any
 * thread may make it. If it fails, the handles and figures that it would have given are zero. */
#ifndef CHUNKRUN_CHUNKRUN_H
#define CHUNKRUN_CHUNKRUN_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(readability-identifier-naming) */

/* ---- Failure ---- */

typedef int chunkrun_status;
enum {
  CHUNKRUN_OK = 0,
  /* The first three are refusals, which change nothing. */
  CHUNKRUN_BAD_HANDLE = 1, /* It is null, freed or of another kind, or its manager is freed. */
  CHUNKRUN_USAGE_ERROR = 2,
  CHUNKRUN_BUDGET_ERROR = 3, /* The message has the smallest device budget that would work. */
  CHUNKRUN_IO_ERROR = 4,
  CHUNKRUN_DEVICE_ERROR = 5,
  CHUNKRUN_CANCELLED = 6,
  CHUNKRUN_OUT_OF_MEMORY = 7,
  CHUNKRUN_OTHER_ERROR = 8
};

/* The cause and remedy of this thread's latest failure, or "". It lasts until its next one. */
const char* chunkrun_last_message(void);

/* The library's release, such as "0.1.0". */
const char* chunkrun_version(void);

/* ---- Handles and cells ---- */

/* A handle is not an address, and its value is never used again. Freeing null does nothing. */
typedef struct chunkrun_options chunkrun_options;
typedef struct chunkrun_manager chunkrun_manager;
typedef struct chunkrun_grid chunkrun_grid;
typedef struct chunkrun_stencil chunkrun_stencil;
typedef struct chunkrun_store chunkrun_store;

typedef int chunkrun_type;
enum {
  CHUNKRUN_INT8 = 1,
  CHUNKRUN_UINT8 = 2,
  CHUNKRUN_INT16 = 3,
  CHUNKRUN_UINT16 = 4,
  CHUNKRUN_INT32 = 5,
  CHUNKRUN_UINT32 = 6,
  CHUNKRUN_INT64 = 7,
  CHUNKRUN_UINT64 = 8,
  CHUNKRUN_FLOAT16 = 9,
  CHUNKRUN_FLOAT32 = 10,
  CHUNKRUN_FLOAT64 = 11
};

/* Names or numbers that are "lent" last until this thread's next call that lends any. */
typedef struct chunkrun_names {
  const char* const* names;
  size_t count;
} chunkrun_names;

/* ---- Options ---- */

/* A call takes null for the defaults, and refuses an option that it has no use for. It copies what
 * it needs, so options may be changed or freed afterwards. */
chunkrun_status chunkrun_options_create(chunkrun_options** options);
chunkrun_status chunkrun_options_free(chunkrun_options* options);

/* The manual lists the names. Values are the command's, as in ("device_memory", "2GiB"). */
chunkrun_status chunkrun_options_set(chunkrun_options* options, const char* name,
                                     const char* value);
chunkrun_status chunkrun_options_set_integer(chunkrun_options* options, const char* name,
                                             int64_t value);

/* The ranks of a manager or job, by Fortran's handle. <chunkrun/chunkrun_mpi.h> takes C's. */
chunkrun_status chunkrun_options_set_fortran_communicator(chunkrun_options* options,
                                                          int communicator);

/* Callbacks may come on any thread, and cannot use a manager, grid or store. Unless `release` is
 * null it is called once with `data`, when nothing can call back any more or if this call fails. */
typedef void (*chunkrun_on_warning)(void* data, const char* message);
typedef void (*chunkrun_on_progress)(void* data, double share_done);
typedef void (*chunkrun_on_record)(void* data, int64_t steps_done, double value);
typedef void (*chunkrun_release)(void* data);

/* Without this, warnings go to stderr. */
chunkrun_status chunkrun_options_on_warning(chunkrun_options* options, chunkrun_on_warning callback,
                                            void* data, chunkrun_release release);
chunkrun_status chunkrun_options_on_progress(chunkrun_options* options,
                                             chunkrun_on_progress callback, void* data,
                                             chunkrun_release release);
/* Has a run compute the stencil's record of that name. Only rank 0 is called. */
chunkrun_status chunkrun_options_on_record(chunkrun_options* options, const char* name,
                                           chunkrun_on_record callback, void* data,
                                           chunkrun_release release);

/* Cancels the runs, jobs, saves and stores that have these options, and any that are given them
 * before they are renewed. A callback or another thread may call it, but not a signal handler. */
chunkrun_status chunkrun_options_cancel(chunkrun_options* options);
chunkrun_status chunkrun_options_renew(chunkrun_options* options);

/* ---- Devices and managers ---- */

/* In each struct, `reserved` is room for later members. */
typedef struct chunkrun_device {
  const char* name; /* Lent. */
  const char* kind; /* Lent, such as "GPU" or "CPU". */
  int64_t memory_bytes;
  int has_float64;
  int64_t reserved[8];
} chunkrun_device;

/* A device's index is the one that the option "devices" takes. */
chunkrun_status chunkrun_device_count(size_t* count);
chunkrun_status chunkrun_device_describe(size_t index, chunkrun_device* device);

/* A manager pages its grids between disk, host and devices, within its budgets. With a
 * communicator, every rank makes each call on it and on its grids. */
chunkrun_status chunkrun_manager_create(const chunkrun_options* options,
                                        chunkrun_manager** manager);
/* Waits for queued runs, and frees its grids' cells. Their handles can then only be freed. */
chunkrun_status chunkrun_manager_free(chunkrun_manager* manager);
/* Waits for queued runs, and fails if one did. */
chunkrun_status chunkrun_manager_wait(chunkrun_manager* manager);

/* Counts since the manager was made, over all ranks. */
typedef struct chunkrun_statistics {
  int64_t ranks;
  int64_t devices;
  int64_t host_budget_bytes;
  int64_t host_peak_bytes;
  int64_t bytes_spilled;
  int64_t halo_bytes;
  /* The rest are of the one device that was asked for. */
  int64_t device_budget_bytes;
  int64_t device_peak_bytes;
  int64_t bytes_up;
  int64_t bytes_down;
  int64_t evictions;
  int64_t launches;
  int64_t reserved[8];
} chunkrun_statistics;

/* `device` counts the manager's own devices from 0. */
chunkrun_status chunkrun_manager_statistics(chunkrun_manager* manager, size_t device,
                                            chunkrun_statistics* statistics);

/* ---- Grids ---- */

/* Rows [top, bottom) and columns [left, right). In a volume, it is planes [top, bottom) and rows
 * [left, right), with all their columns. */
typedef struct chunkrun_box {
  int64_t top;
  int64_t left;
  int64_t bottom;
  int64_t right;
} chunkrun_box;

typedef struct chunkrun_grid_info {
  int64_t planes; /* 0 unless it is a volume. */
  int64_t rows;
  int64_t cols;
  /* The whole rows, or a volume's whole planes, that this rank holds and computes, which may be
   * none. */
  chunkrun_box band;
  chunkrun_type type;
  int64_t reserved[8];
} chunkrun_grid_info;

/* A grid of zeros. Neither that nor a clone takes memory for cells until it is changed. */
chunkrun_status chunkrun_grid_create(chunkrun_manager* manager, int64_t rows, int64_t cols,
                                     chunkrun_type type, chunkrun_grid** grid);
chunkrun_status chunkrun_grid_create_volume(chunkrun_manager* manager, int64_t planes, int64_t rows,
                                            int64_t cols, chunkrun_type type, chunkrun_grid** grid);
chunkrun_status chunkrun_grid_clone(const chunkrun_grid* grid, chunkrun_grid** clone);
chunkrun_status chunkrun_grid_free(chunkrun_grid* grid);

chunkrun_status chunkrun_grid_describe(const chunkrun_grid* grid, chunkrun_grid_info* info);
/* The step at which its latest run left it, however that ended, or -1 if its cells are lost. */
chunkrun_status chunkrun_grid_step(const chunkrun_grid* grid, int64_t* step);

/* These copy `region`, or with null the whole grid, last axis fastest and without gaps. `type` must
 * be the grid's, and `count` the number of the region's cells. */
chunkrun_status chunkrun_grid_read(const chunkrun_grid* grid, const chunkrun_box* region,
                                   chunkrun_type type, void* cells, size_t count);
chunkrun_status chunkrun_grid_write(chunkrun_grid* grid, const chunkrun_box* region,
                                    chunkrun_type type, const void* cells, size_t count);
/* The same with a region for each rank, which may be empty. Those written must not overlap. */
chunkrun_status chunkrun_grid_read_own(const chunkrun_grid* grid, const chunkrun_box* region,
                                       chunkrun_type type, void* cells, size_t count);
chunkrun_status chunkrun_grid_write_own(chunkrun_grid* grid, const chunkrun_box* region,
                                        chunkrun_type type, const void* cells, size_t count);

chunkrun_status chunkrun_grid_fill(chunkrun_grid* grid, double value);
/* From another type, cells are rounded half to even and saturate. A NaN fails a copy to
 * integers. */
chunkrun_status chunkrun_grid_copy_from(chunkrun_grid* grid, const chunkrun_grid* other);

/* ---- Reductions and BLAS ---- */

/* Of the cells that are not NaN, and the same under any schedule. */
typedef struct chunkrun_summary {
  int64_t count;
  int64_t nonzero;
  double min;
  double max;
  double sum;
  double mean;
  double standard_deviation; /* Of the population. */
  double norm;
  int64_t reserved[8];
} chunkrun_summary;

chunkrun_status chunkrun_summarize(const chunkrun_grid* x, chunkrun_summary* summary);

/* These agree between schedules only to rounding, and a NaN gives NaN. */
chunkrun_status chunkrun_dot(const chunkrun_grid* x, const chunkrun_grid* y, double* result);
chunkrun_status chunkrun_nrm2(const chunkrun_grid* x, double* result);
chunkrun_status chunkrun_asum(const chunkrun_grid* x, double* result);
/* y becomes alpha * x + y, and x becomes alpha * x. Both need float32 or float64. */
chunkrun_status chunkrun_axpy(double alpha, const chunkrun_grid* x, chunkrun_grid* y);
chunkrun_status chunkrun_scal(double alpha, chunkrun_grid* x);

/* ---- Stencils ---- */

/* From text in the stencil language, or else from a built-in's name or a file's path. */
chunkrun_status chunkrun_stencil_parse(const char* text, chunkrun_stencil** stencil);
chunkrun_status chunkrun_stencil_load(const char* name_or_path, chunkrun_stencil** stencil);
chunkrun_status chunkrun_stencil_free(chunkrun_stencil* stencil);

/* Both lend their names. */
chunkrun_status chunkrun_built_in_names(chunkrun_names* names);
chunkrun_status chunkrun_stencil_field_names(const chunkrun_stencil* stencil,
                                             chunkrun_names* names);

chunkrun_status chunkrun_stencil_set_param(chunkrun_stencil* stencil, const char* name,
                                           double value);
/* A table has `count` values, last axis fastest. Only a volume stencil's may have three axes. */
chunkrun_status chunkrun_stencil_set_table(chunkrun_stencil* stencil, const char* name, size_t axes,
                                           const int64_t* sides, const double* values,
                                           size_t count);
/* As in "mass = grid_sum(u)". */
chunkrun_status chunkrun_stencil_add_record(chunkrun_stencil* stencil, const char* definition);
/* As in "max_change(u) < 1e-6". With a null condition, the stencil's own is tested that often. */
chunkrun_status chunkrun_stencil_stop_when(chunkrun_stencil* stencil, const char* condition,
                                           int64_t check_every);

/* A grid, by the name of the stencil's field or the dataset that it serves as. */
typedef struct chunkrun_field {
  const char* name;
  chunkrun_grid* grid;
} chunkrun_field;

/* Gives a new grid to each of `fields` whose grid is null. It starts from the stencil's `init` of
 * that field, or else at 0. */
chunkrun_status chunkrun_add_missing_fields(const chunkrun_stencil* stencil, chunkrun_field* fields,
                                            size_t count, const chunkrun_options* options);

typedef struct chunkrun_report {
  int64_t step;   /* The one that was reached. */
  double seconds; /* From the first transfer to the last. */
  int converged;  /* Whether there is a stop test, and it held. */
  int64_t reserved[8];
} chunkrun_report;

/* Takes `steps` steps, or fewer if a stop test holds, on grids that have taken `first_step`. A
 * field that no other depends on may be left out, and is not computed. `report` may be null. */
chunkrun_status chunkrun_simulate(const chunkrun_stencil* stencil, const chunkrun_field* fields,
                                  size_t count, int64_t first_step, int64_t steps,
                                  const chunkrun_options* options, chunkrun_report* report);

/* The same, but it returns at once, so that a loop of short runs is merged into long ones. It
 * cannot be cancelled. If the run fails, so does the manager's next call that waits. Make such a
 * call, or free the manager, before the program ends. */
chunkrun_status chunkrun_simulate_queued(const chunkrun_stencil* stencil,
                                         const chunkrun_field* fields, size_t count,
                                         int64_t first_step, int64_t steps,
                                         const chunkrun_options* options);

/* ---- Files ---- */

/* A grid that is read as it is needed from "FILE[:/DATASET][SLICE]", and knows its coordinates.
 * It is a volume if the input has several planes. */
chunkrun_status chunkrun_attach(chunkrun_manager* manager, const char* input,
                                const chunkrun_options* options, chunkrun_grid** grid);
/* Gives each of `fields` a new grid of its input. They have one type, and are lined up. */
chunkrun_status chunkrun_attach_fields(chunkrun_manager* manager, const char* const* inputs,
                                       chunkrun_field* fields, size_t count,
                                       const chunkrun_options* options);

/* Saves each grid as /NAME in one new file, which is complete or absent. */
chunkrun_status chunkrun_save(const char* file, const chunkrun_field* fields, size_t count,
                              const chunkrun_options* options);

/* What `chunkrun run` does, from the options "input" to the options "output". A null stencil
 * copies, with 0 steps. A job that ends early with a checkpoint is CHUNKRUN_CANCELLED, and still
 * fills `report`, which may be null. */
chunkrun_status chunkrun_run_job(const chunkrun_stencil* stencil, int64_t steps,
                                 const chunkrun_options* options, chunkrun_report* report);

/* ---- Stores ---- */

enum { CHUNKRUN_MAX_AXES = 32 };

typedef struct chunkrun_array {
  chunkrun_type type;
  size_t axes;
  int64_t sides[CHUNKRUN_MAX_AXES];
  /* All 0 if it has no chunks, or for the default. */
  int64_t chunk[CHUNKRUN_MAX_AXES];
  int64_t reserved[8];
} chunkrun_array;

/* Part of an array, with `count` places from `start` on each axis. Null stands for all of it. */
typedef struct chunkrun_slab {
  size_t axes;
  int64_t start[CHUNKRUN_MAX_AXES];
  int64_t count[CHUNKRUN_MAX_AXES];
} chunkrun_slab;

/* A Zarr store or HDF5 file that is changed in place, or a file of any format that is read. */
chunkrun_status chunkrun_store_create(const char* path, const chunkrun_options* options,
                                      chunkrun_store** store);
chunkrun_status chunkrun_store_open(const char* path, int writes, const chunkrun_options* options,
                                    chunkrun_store** store);
/* Others see all of its changes after a commit, or none. Freeing it discards them too. */
chunkrun_status chunkrun_store_commit(chunkrun_store* store);
chunkrun_status chunkrun_store_discard(chunkrun_store* store);
chunkrun_status chunkrun_store_free(chunkrun_store* store);

/* Lends paths such as "/ocean/sst". Other calls may leave out the first slash. */
chunkrun_status chunkrun_store_array_names(const chunkrun_store* store, chunkrun_names* names);
chunkrun_status chunkrun_store_describe(const chunkrun_store* store, const char* name,
                                        chunkrun_array* array);
/* `dimensions` is null, or has a name for each axis. */
chunkrun_status chunkrun_store_add(chunkrun_store* store, const char* name,
                                   const chunkrun_array* array, const char* const* dimensions,
                                   const chunkrun_options* options);
chunkrun_status chunkrun_store_remove(chunkrun_store* store, const char* name);

/* These copy stored numbers exactly, last axis fastest. `type` must be the array's, and `count` the
 * number of the slab's cells. */
chunkrun_status chunkrun_store_read(const chunkrun_store* store, const char* name,
                                    const chunkrun_slab* slab, chunkrun_type type, void* cells,
                                    size_t count);
chunkrun_status chunkrun_store_write(chunkrun_store* store, const char* name,
                                     const chunkrun_slab* slab, chunkrun_type type,
                                     const void* cells, size_t count);

/* For these two the slab has one place on all but the last two axes, or a volume's three. An
 * attached grid keeps the cells that the array has now, and may outlive the store. To write it back
 * costs only the tiles that have changed. */
chunkrun_status chunkrun_store_attach(chunkrun_store* store, const char* name,
                                      const chunkrun_slab* slab, chunkrun_manager* manager,
                                      const chunkrun_options* options, chunkrun_grid** grid);
chunkrun_status chunkrun_store_write_grid(chunkrun_store* store, const char* name,
                                          const chunkrun_slab* slab, const chunkrun_grid* grid,
                                          const chunkrun_options* options);

/* Attributes of an array or a group, of which the root is "/". What is got is lent, and is empty if
 * there is no such attribute of that kind. */
chunkrun_status chunkrun_store_get_text(const chunkrun_store* store, const char* owner,
                                        const char* name, const char** text);
chunkrun_status chunkrun_store_set_text(chunkrun_store* store, const char* owner, const char* name,
                                        const char* text);
chunkrun_status chunkrun_store_get_numbers(const chunkrun_store* store, const char* owner,
                                           const char* name, const double** values, size_t* count);
chunkrun_status chunkrun_store_set_numbers(chunkrun_store* store, const char* owner,
                                           const char* name, const double* values, size_t count);
chunkrun_status chunkrun_store_remove_attribute(chunkrun_store* store, const char* owner,
                                                const char* name);

/* NOLINTEND(readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
