#ifndef TESTS_H
#define TESTS_H

#include "check.h"

void test_handles(chunkrun_manager* manager);
void test_options(chunkrun_manager* manager);
void test_grids(chunkrun_manager* manager);
void test_runs(chunkrun_manager* manager);
void test_files(chunkrun_manager* manager);
void test_stores(chunkrun_manager* manager);

#endif
