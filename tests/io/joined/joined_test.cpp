#include <chunkrun/io/input_dataset.hpp>
#include <thread>

#include "joined/file_pattern.hpp"
#include "joined/time_units.hpp"
#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"

namespace chunkrun::test::io_joined {
namespace {

using Names = std::vector<std::string>;

Names names_matching(const Scratch& folder, const std::string& pattern) {
  Names names;
  for (const fs::path& file : files_matching(folder / pattern))
    names.push_back(file.lexically_relative(folder.path()));
  return names;
}

std::ptrdiff_t open_descriptors() {
  return std::distance(fs::directory_iterator("/proc/self/fd"), fs::directory_iterator());
}

// Each has one compressed chunk. Returns them one below another.
Array write_days(const Scratch& folder, int count, Shape shape) {
  Array all{{count * shape.rows, shape.cols}};
  for (int day = 0; day < count; ++day) {
    const Array array = Array::random(shape, static_cast<unsigned>(day));
    write_dataset(folder / ("day-" + std::to_string(day) + ".h5"), "/u", array,
                  {.chunk = shape, .configure = [](hid_t list) { H5Pset_deflate(list, 1); }});
    all.cells.insert(all.cells.end(), array.cells.begin(), array.cells.end());
  }
  return all;
}

}  // namespace

TEST_CASE("only stars and question marks are wildcards", "[joined]") {
  CHECK(matches_wildcards("a*b*c", "abcbxc"));
  CHECK(matches_wildcards("*", "a"));
  CHECK(matches_wildcards("a**", "a"));
  CHECK(matches_wildcards("m?r", "m\u00e4r"));
  CHECK(matches_wildcards("[a]*", "[a]1"));
  CHECK(matches_wildcards(".*", ".a"));
  CHECK_FALSE(matches_wildcards("[a]*", "a1"));
  CHECK_FALSE(matches_wildcards("m??r", "m\u00e4r"));
  CHECK_FALSE(matches_wildcards("a*b", "abc"));
  CHECK_FALSE(matches_wildcards("*.nc", ".a.nc"));
  CHECK_FALSE(matches_wildcards("?a", ".a"));
  CHECK_FALSE(matches_wildcards("*a*a*a*a*a*a*a*a*a*a*a*a*b", std::string(250, 'a')));
}

TEST_CASE("natural order takes numbers of any length, and is total", "[joined]") {
  const Names sorted{"",
                     "2",
                     "a",
                     "a-01",
                     "a-1",
                     "a-1-9",
                     "a-1-10",
                     "a-2",
                     "a-010",
                     "a-99999999999999999999",
                     "a-100000000000000000000",
                     "a-b",
                     "b"};
  for (std::size_t i = 0; i < sorted.size(); ++i) {
    for (std::size_t j = 0; j < sorted.size(); ++j) {
      CAPTURE(sorted[i], sorted[j]);
      CHECK(is_naturally_before(sorted[i], sorted[j]) == (i < j));
    }
  }
}

TEST_CASE("a pattern goes through folders, and a name that exists is no pattern", "[joined]") {
  const Scratch folder;
  for (const char* name :
       {"y10/a.nc", "y9/a.nc", "y9/b.nc", "y8/b.nc", ".y7/a.nc", "w?/a.nc", "wx/a.nc"}) {
    fs::create_directories((folder / name).parent_path());
    write_file(folder / name, "");
  }
  write_file(folder / "y1", "");
  CHECK(names_matching(folder, "*y*/a.nc") == Names{"y9/a.nc", "y10/a.nc"});
  CHECK(names_matching(folder, "y?/*.nc") == Names{"y8/b.nc", "y9/a.nc", "y9/b.nc"});
  CHECK(names_matching(folder, "y1*") == Names{"y1", "y10"});
  CHECK(names_matching(folder, "w?/*") == Names{"w?/a.nc"});
  CHECK(is_pattern(folder / "y?/a.nc"));
  CHECK_FALSE(is_pattern(folder / "w?/absent.nc"));
  CHECK_THAT(message_of([&] { files_matching(folder / "absent/*.nc"); }),
             Contains("no file matches"));
}

TEST_CASE("units of time are read in every calendar", "[joined]") {
  const auto hours_between = [](const char* from, const char* to, const char* calendar = "") {
    const auto epoch = [&](const char* date) {
      return TimeUnits::parse(std::string("days since ") + date, calendar).value().epoch;
    };
    return static_cast<double>((epoch(to) - epoch(from)) / 3600e9L);
  };
  CHECK(hours_between("1970-01-01", "2020-3-1 6:30") == 18322 * 24 + 6.5);
  CHECK(hours_between("2000-01-01T00:00:00Z", "2000-01-01 00:00:00.0 -6:00") == 6);
  CHECK(hours_between("2000-01-01 05:30+0530", "2000-01-01 00:00:00 UTC") == 0);
  CHECK(hours_between("2000", "2000-01-01 00:00:04.5") == 4.5 / 3600);
  CHECK(hours_between("1582-10-04", "1582-10-15") == 24);
  CHECK(hours_between("1582-10-04", "1582-10-15", "proleptic_gregorian") == 11 * 24);
  CHECK(hours_between("1900-02-01", "1900-03-01") == 28 * 24);
  CHECK(hours_between("1900-02-01", "1900-03-01", "julian") == 29 * 24);
  CHECK(hours_between("2000-02-01", "2001-03-01", "noleap") == (365 + 28) * 24);
  CHECK(hours_between("2001-02-01", "2002-03-01", "366_day") == (366 + 29) * 24);
  CHECK(hours_between("2000-02-30", "2001-01-01", "360_day") == 301 * 24);
  for (const char* units :
       {"months since 2000-01-01", "days", "days since", "days since noon", "days since 2001-02-29",
        "days since 2000-13-01", "days since 0-1-1", "days since 2000-01-01 12:00 CET"}) {
    CAPTURE(units);
    CHECK_FALSE(TimeUnits::parse(units, ""));
  }
  CHECK_FALSE(TimeUnits::parse("days since 2000-01-01", "lunar"));
}

TEST_CASE("threads read joined files with few open, within the cache's budget", "[joined]") {
  const Scratch folder;
  constexpr Shape shape{64, 64};
  const Array all = write_days(folder, 24, shape);
  // The smaller has room for only one file's chunk, so the threads must take turns.
  const std::int64_t budget = GENERATE(40 * kibibyte, mebibyte);
  const std::ptrdiff_t before = open_descriptors();
  const InputDataset input(folder / "day-*.h5", "", {.most_cache_bytes = budget});
  CHECK(input.sides() == std::vector<std::int64_t>{24, 64, 64});
  CHECK(input.files().size() == 24);
  CHECK(input.cache_bytes() <= budget);

  const auto source = input.stacked_source(ElementType::float32);
  CHECK(difference(read_all(*source), all) == "");
  CHECK(input.chunks_decoded() == 24);
  std::array<Array, 6> results;
  {
    std::vector<std::jthread> threads;
    threads.reserve(results.size());
    for (Array& result : results) threads.emplace_back([&] { result = read_all(*source); });
  }
  for (const Array& result : results) CHECK(difference(result, all) == "");
  CHECK(open_descriptors() - before <= 12);
}

TEST_CASE("a joined file that changes before it is read fails the read by name", "[joined]") {
  const Scratch folder;
  write_days(folder, 4, {8, 8});
  const InputDataset input(folder / "day-?.h5", "/u");
  fs::remove(folder / "day-1.h5");
  write_dataset(folder / "new.h5", "/u", Array::filled({8, 8}, 1));
  fs::rename(folder / "new.h5", folder / "day-2.h5");
  // This one keeps its inode, and grows.
  write_dataset(folder / "new.h5", "/u", Array::filled({80, 80}, 1));
  write_file(folder / "day-3.h5", read_file(folder / "new.h5"));
  const auto failure = [&](std::int64_t day) {
    return message_of<IoError>([&] { read_all(*input.source(ElementType::float32, day)); });
  };
  CHECK_THAT(failure(1), Contains("day-1.h5' was removed or replaced"));
  CHECK_THAT(failure(2), Contains("day-2.h5' was removed or replaced"));
  CHECK_THAT(failure(3), Contains("day-3.h5' was changed"));
}

TEST_CASE("unwritten chunks are uniform only within one joined file", "[joined]") {
  const Scratch folder;
  for (const int day : {1, 2}) {
    const H5 list(H5Pcreate(H5P_DATASET_CREATE));
    H5Pset_fill_value(list, H5T_NATIVE_INT, &day);
    declare_dataset(folder / (std::to_string(day) + ".h5"), "/u", H5T_IEEE_F32LE, {4, 4}, list);
  }
  const auto source = InputDataset(folder / "*.h5").stacked_source(ElementType::float32);
  CHECK(source->is_uniform({4, 0, 8, 4}));
  CHECK_FALSE(source->is_uniform({0, 0, 8, 4}));
  CHECK_FALSE(source->is_uniform({2, 0, 6, 4}));
  const Array cells = read_all(*source);
  CHECK((cells.at(3, 3) == 1 && cells.at(4, 0) == 2));
}

TEST_CASE("a folder's name wins over other readings, as a file's does", "[joined]") {
  const Scratch folder;
  const auto parsed = [&](const std::string& rest) {
    return DatasetSpec::parse((folder / rest).string());
  };
  for (const char* name : {"a[0]", "b", "b:"}) fs::create_directory(folder / name);
  CHECK(parsed("a[0]").file == folder / "a[0]");
  CHECK(parsed("a[0][1]").slice.text() == "[1]");
  CHECK(parsed("a[0]:/t").dataset == "/t");
  CHECK(parsed("b:/new.h5").file == folder / "b:/new.h5");
}

}  // namespace chunkrun::test::io_joined
