#pragma once

#include <chunkrun/paging/network.hpp>

/// MPI is reached through the plugin that the command uses, so a program without it loads none.
/// Communicators are Fortran's handles, whose type is the same in every MPI.
namespace chunkrun::c {

/// Throws UsageError unless ranks_of() could work. It sends no message.
void check_communicator(int communicator);

/// Every rank of the communicator must call it.
std::shared_ptr<Ranks> ranks_of(int communicator);

}  // namespace chunkrun::c
