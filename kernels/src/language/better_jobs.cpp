#include <chunkrun/kernels/better_jobs.hpp>

namespace chunkrun {

std::string better_job_than(std::string_view origin) {
  if (origin == "poisson" || origin == "gap-fill") {
    return " `chunkrun solve " + std::string(origin) +
           "` gets there in a few iterations, at any size.";
  }
  return origin == "fill-sinks" ? " `chunkrun drain` gets there in two passes, at any size." : "";
}

}  // namespace chunkrun
