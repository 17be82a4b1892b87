#pragma once

#include <chunkrun/paging/ranks.hpp>
#include <chunkrun/paging/run_observer.hpp>

/// Lets rank 0's observer speak for all ranks. They follow it only at barriers, so a grid can be
/// written only at the barrier where it was held, and its regions cannot be read.
namespace chunkrun {

/// For rank 0. It tells the others what `observer` writes and answers. With no others, it is
/// `observer` itself, which then has none of those limits.
std::shared_ptr<RunObserver> leading(Ranks& ranks, std::shared_ptr<RunObserver> observer);

/// For the others, which do as they are told.
std::shared_ptr<RunObserver> following(Ranks& ranks);

}  // namespace chunkrun
