#pragma once

#include <chunkrun/api/save.hpp>

/// Jobs whose work is an algorithm on grids, such as drain(), and not a stencil.
namespace chunkrun {

/// Each member means what it does in Job. With more than two axes, each 2D slice is taken alone.
struct GridJob {
  DatasetSpec input;
  /// For an algorithm that takes more, each by its field's name. They have the input's shape, with
  /// its slices or just one.
  std::vector<DatasetSpec> other_inputs;
  Align align = Align::automatic;
  bool raw = false;
  std::optional<ElementType> precision;
  /// Unless the algorithm says more, its sides may wrap. The others keep the default, and the grid
  /// ends there.
  std::optional<Boundary> boundary;

  /// Each names one of the algorithm's products, unless it has only one.
  std::vector<DatasetSpec> outputs;
  std::optional<ElementType> output_type;
  std::map<std::string, ElementType> output_types;
  std::optional<long double> nodata;
  std::map<std::string, long double> output_nodata;
  Compression compression;
  std::optional<Format> format;
  std::string history;
  std::optional<std::filesystem::path> trace;
  IfExists if_exists = IfExists::refuse;

  /// Its host budget covers the input's cache and the algorithm's own tables too.
  ManagerOptions manager;
  /// A request to stop fails the job with Cancelled.
  std::stop_token stop;
  /// Called with the share that is done, from 0 to 1, by one thread at a time.
  std::function<void(double)> on_progress;
};

struct GridJobReport {
  Shape shape;
  std::int64_t slices = 1;
  /// The one in which the input was decoded.
  ElementType type = ElementType::float32;
  Shape tile;
  double seconds = 0;
  /// What the algorithm found, by name, added up over the slices.
  std::map<std::string, std::int64_t> counts;
  /// Its host's budget and peak take in the algorithm's own tables.
  Statistics statistics;
  std::vector<OutputReport> outputs;
};

/// A grid that an algorithm can give. It lies where the input does.
struct Product {
  /// If it is that of the input's field, by default `u`, a file takes it under the input's name.
  std::string name;
  /// These two hold unless the job asks for others.
  ElementType type = ElementType::float32;
  std::optional<long double> nodata;
  /// By default the input's.
  std::optional<Attributes> attributes;
  /// The input's cells that each of its own stands for. The last blocks may be ragged.
  Shape block{1, 1};
  /// Whether its values are made from several of the input's, as means are. Attributes that name
  /// classes, such as `flag_values`, are then left out.
  bool blends_cells = false;
};

/// How a grid lies on the ground.
struct CellGeometry {
  /// The signed metres from one column to the next, and from one row to the next, eastwards or
  /// northwards. Each has one value, or else one for each place along y. If the input does not say,
  /// cells are 1 metre square, x rises with its index and y falls.
  std::vector<double> dx;
  std::vector<double> dy;
  /// Whether x runs down the rows, and y along them.
  bool is_transposed = false;
  /// What the input's coordinates leave open, as sentences for a warning.
  std::vector<std::string> guesses;
};

/// A job's input and outputs, from their checks to their commit, for whoever writes an algorithm.
/// The job must outlive it. Throws UsageError or IoError.
class OpenGridJob {
 public:
  /// Opens the inputs. The job is refused on several ranks, or if it has other inputs than those
  /// that are named.
  explicit OpenGridJob(const GridJob& job, const std::vector<std::string>& other_inputs = {});
  ~OpenGridJob();
  OpenGridJob(const OpenGridJob&) = delete;
  OpenGridJob& operator=(const OpenGridJob&) = delete;

  Shape shape() const;
  std::int64_t slices() const;
  /// float32 or float64.
  ElementType type() const;
  /// The type of the input's values if they are integers, and then what marks its missing cells.
  std::optional<ElementType> integer_type() const;
  std::optional<long double> nodata() const;
  /// It has NaN where cells are missing.
  std::shared_ptr<TileSource> source(std::int64_t slice) const;
  /// That of the other input of that name, or null if the job has none.
  std::shared_ptr<TileSource> other_source(const std::string& name, std::int64_t slice) const;
  CellGeometry geometry() const;

  /// The job's, with what the input's cache leaves of the host's budget.
  ManagerOptions manager_options() const;
  /// A host budget for the job that leaves that many bytes in manager_options().
  static std::int64_t budget_to_leave(std::int64_t bytes);

  /// Matches the job's outputs with `products`, and starts their drafts. Call it once.
  void open_outputs(const std::vector<Product>& products);
  bool wants(const std::string& product) const;
  /// One for each output of that product. They take cells of any type, and NaN as missing.
  std::vector<std::shared_ptr<TileSink>> sinks(const std::string& product,
                                               std::int64_t slice) const;

  /// Gives the files their names. The report lacks what only the algorithm knows.
  GridJobReport commit();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace chunkrun
