#pragma once

#include <chunkrun/paging/visit.hpp>

#include "store/store.hpp"

namespace chunkrun {

/// A TileVisit that owns no Grid, and so can be queued.
struct VisitRequest {
  struct Output {
    GridState* grid;
    std::vector<std::shared_ptr<TileSink>> sinks;
    bool is_kept;
  };

  std::vector<GridState*> reads;
  std::vector<Output> writes;
  /// Its `reads` and `writes` are empty.
  TileVisit options;
};

void perform_visit(Store& store, const VisitRequest& request);

}  // namespace chunkrun
