#pragma once

#include "support/process.hpp"

/// The programs that users make and open their files with.
namespace chunkrun::test {

/// These report what is absent, so that the test can be skipped. With CHUNKRUN_TEST_NEEDS_TOOLS
/// set, as scripts/test has it, a missing program fails the test.
bool has_program(const std::string& name);
/// Debian's, with NumPy, h5py and netCDF4.
bool has_python();
bool has_real_data();
/// Tests that hide every driver need this, since chunkrun would find that one all the same.
bool lacks_nvidia_driver();

/// Runs a program in `folder`, fails the test unless it succeeds, and returns what it printed.
std::string output_of(const Scratch& folder, const Words& words);

/// The same for a script, which has `np`, `h5py`, `netCDF4` and all that references.py defines.
std::string run_python(const Scratch& folder, const std::string& script);

}  // namespace chunkrun::test
