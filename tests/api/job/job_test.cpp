#include <chunkrun/io/input_dataset.hpp>

#include "support/catch.hpp"
#include "support/errors.hpp"
#include "support/files.hpp"
#include "support/reference.hpp"

namespace chunkrun::test::api_job {
namespace {

// A folder with one input, and a job that reads it.
struct Setting {
  explicit Setting(const std::string& text, const DatasetLayout& layout = {}) {
    write_dataset(in, "/survey/depth", start, layout);
    job = {.inputs = {{.file = in}},
           .outputs = {{.file = out}},
           .stencil = Stencil(text),
           .manager = on_test_device()};
  }

  std::string refusal() const {
    return message_of([&] { run_job(job); });
  }

  Scratch folder;
  fs::path in = folder / "in.h5";
  fs::path out = folder / "out.h5";
  Array start{{2, 3}, {1, 2, 3, 4, 5, 6}};
  Job job;
};

}  // namespace

TEST_CASE("a spec is a field, a file and a dataset, and an existing file's name wins", "[api]") {
  const auto parts = [](const std::string& text) {
    const DatasetSpec spec = DatasetSpec::parse(text);
    return std::vector<std::string>{spec.field, spec.file, spec.dataset};
  };
  using Parts = std::vector<std::string>;
  CHECK(parts("a.h5") == Parts{"", "a.h5", ""});
  CHECK(parts("z=dir/a.h5:/g/x y") == Parts{"z", "dir/a.h5", "/g/x y"});
  CHECK(parts("./t=1/a.h5:/x") == Parts{"", "./t=1/a.h5", "/x"});
  CHECK_THROWS_AS(parts("z=:/x"), UsageError);
  CHECK_THROWS_AS(parts("a.h5:x"), UsageError);

  const Scratch folder;
  const fs::path before = fs::current_path();
  fs::current_path(folder.path());
  fs::create_directory("12:");
  write_file("t=1.h5", "");
  write_file("12:/a.h5", "");
  CHECK(parts("t=1.h5:/x") == Parts{"", "t=1.h5", "/x"});
  CHECK(parts("v=t=1.h5") == Parts{"v", "t=1.h5", ""});
  CHECK(parts("12:/a.h5:/x") == Parts{"", "12:/a.h5", "/x"});
  CHECK(parts("12:/new.h5") == Parts{"", "12:/new.h5", ""});
  fs::current_path(before);
}

TEST_CASE("an output takes its field's input path, or else the field's name", "[api][slow]") {
  Setting setting("z = z + 1; twice = 2 * z");
  setting.job.outputs = {{"z", setting.out},
                         {"twice", setting.folder / "./out.h5"},
                         {"z", setting.folder / "more.h5", "/a/b"}};
  run_job(setting.job);
  CHECK(read_dataset(setting.out, "/survey/depth").cells == std::vector<double>{2, 3, 4, 5, 6, 7});
  CHECK(read_dataset(setting.out, "/twice").cells == std::vector<double>{2, 4, 6, 8, 10, 12});
  CHECK(read_dataset(setting.folder / "more.h5", "/a/b").at(0, 0) == 2);
}

TEST_CASE("unnamed files go to the only field that fits, or are refused", "[api][slow]") {
  Setting only("twice = 2 * z");
  run_job(only.job);
  CHECK(read_dataset(only.out, "/twice").at(1, 2) == 12);
  CHECK_THAT(Setting("a = b + c").refusal(), Contains("Name it, as in 'b="));
  CHECK_THAT(Setting("a = u; b = u").refusal(), Contains("the output a=FILE"));
  CHECK_THAT(Setting("h = h * alpha").refusal(), Contains("unknown field 'alpha'"));
  Setting twice("u = u");
  twice.job.inputs.push_back({.file = twice.in});
  CHECK_THAT(twice.refusal(), Contains("both the field 'u'"));
}

TEST_CASE("the compute type is the narrowest that holds the inputs", "[api][slow]") {
  const auto type_for = [](hid_t stored, std::optional<ElementType> precision = {}) {
    Setting setting("u = u / 3", {.type = stored});
    setting.job.precision = precision;
    const ElementType type = run_job(setting.job).type;
    CHECK(read_dataset(setting.out, "/survey/depth").at(0, 0) ==
          (type == ElementType::float32 ? 1.0F / 3 : 1.0 / 3));
    return type;
  };
  CHECK(type_for(H5T_STD_U16BE) == ElementType::float32);
  CHECK(type_for(H5T_STD_I32LE) == ElementType::float64);
  CHECK(type_for(H5T_IEEE_F64LE) == ElementType::float64);
  CHECK(type_for(H5T_IEEE_F64LE, ElementType::float32) == ElementType::float32);
}

TEST_CASE("0 steps copies a dataset in its own type", "[api]") {
  Setting setting("u = u + 1", {.type = H5T_STD_I64BE});
  setting.job.run.steps = 0;
  if (GENERATE(true, false)) setting.job.stencil.reset();
  run_job(setting.job);
  CHECK(dataset_has_type(setting.out, "/survey/depth", H5T_NATIVE_INT64));
  CHECK(read_dataset(setting.out, "/survey/depth").cells == setting.start.cells);
}

TEST_CASE("an input overrides its field's init", "[api]") {
  Setting setting("u = u");
  const Array velocity{{2, 3}, {1000, 2000, 3000, 4000, 5000, 6000}};
  write_dataset(setting.in, "/velocity", velocity);
  setting.job.stencil = Stencil::load("wave");
  setting.job.inputs = {{"", setting.in, "/survey/depth"}, {"velocity", setting.in, "/velocity"}};
  setting.job.run.steps = 9;
  run_job(setting.job);
  const Array expected =
      interpret(*setting.job.stencil, {{"u", setting.start}, {"velocity", velocity}}, 9).at("u");
  CHECK(difference(read_dataset(setting.out, "/survey/depth"), expected) == "");
}

TEST_CASE("inputs of different shapes, and grids past the limits, are refused", "[api]") {
  Setting setting("u = u + v");
  write_dataset(setting.folder / "v.h5", "v", Array::filled({3, 2}, 0));
  setting.job.inputs.push_back({"v", setting.folder / "v.h5"});
  CHECK_THAT(setting.refusal(), Contains("2x3") && Contains("3x2"));

  const H5 creation(H5Pcreate(H5P_DATASET_CREATE));
  H5Pset_chunk(creation, 2, std::array<hsize_t, 2>{64, 64}.data());
  declare_dataset(setting.folder / "vast.h5", "u", H5T_IEEE_F32LE,
                  {hsize_t{1} << 28, hsize_t{1} << 28}, creation);
  setting.job.inputs = {{"u", setting.folder / "vast.h5"}, {"v", setting.folder / "vast.h5"}};
  CHECK_THAT(setting.refusal(), Contains("268435456x268435456"));
}

TEST_CASE("an input is never an output, under any name", "[api]") {
  Setting setting("u = u + 1");
  const std::string original = read_file(setting.in);
  fs::create_symlink(setting.in, setting.folder / "soft.h5");
  fs::create_hard_link(setting.in, setting.folder / "hard.h5");
  setting.job.if_exists = IfExists::replace;
  for (const char* name : {"in.h5", "soft.h5", "hard.h5"}) {
    setting.job.outputs = {{.file = setting.folder / name}};
    CHECK_THAT(setting.refusal(), Contains("also an input"));
  }
  setting.job.outputs.clear();
  setting.job.preview = setting.in;
  CHECK_THAT(setting.refusal(), Contains("also an input"));

  H5Lcreate_external(
      "in.h5", "/survey/depth",
      H5(H5Fcreate((setting.folder / "front.h5").c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT)),
      "linked", H5P_DEFAULT, H5P_DEFAULT);
  setting.job.inputs = {{"", setting.folder / "front.h5", "/linked"}};
  CHECK_THAT(setting.refusal(), Contains("also an input"));
  CHECK(read_file(setting.in) == original);
}

TEST_CASE("the stencil's file and a dataset's raw storage are never outputs", "[api]") {
  Setting setting("u = u");
  const fs::path raw = setting.folder / "raw.bin";
  write_dataset(setting.folder / "ext.h5", "u", setting.start, {.configure = [&](hid_t list) {
                  H5Pset_external(list, raw.c_str(), 0, H5F_UNLIMITED);
                }});
  write_file(setting.folder / "mine.stencil", "u = 2 * u");
  setting.job.stencil = Stencil::load(setting.folder / "mine.stencil");
  setting.job.inputs = {{.file = setting.folder / "ext.h5"}};
  setting.job.if_exists = IfExists::replace;
  for (const fs::path& file : {raw, setting.folder / "mine.stencil"}) {
    setting.job.outputs = {{.file = file}};
    CHECK_THAT(setting.refusal(), Contains("also an input"));
  }
  fs::remove(raw);
  CHECK_THAT(setting.refusal(), Contains("raw.bin' is missing"));
}

TEST_CASE("two names for one new file make one file", "[api]") {
  Setting setting("u = u + 1");
  fs::create_symlink("out.h5", setting.folder / "link.h5");
  setting.job.outputs = {{"", setting.out, "/a"}, {"", setting.folder / "link.h5", "/b"}};
  run_job(setting.job);
  CHECK(read_dataset(setting.out, "/a").cells == read_dataset(setting.out, "/b").cells);
}

TEST_CASE("an output's NaNs all have one pattern", "[api][slow]") {
  Setting setting("u = col == 0 ? sqrt(-u) : col == 1 ? -(0 * inf) : u");
  run_job(setting.job);
  const std::string quiet_nan("\0\0\xc0\x7f", 4);
  const std::string three("\0\0\x40\x40", 4);
  CHECK(read_file(setting.out).find(quiet_nan + quiet_nan + three + quiet_nan + quiet_nan) !=
        std::string::npos);
}

TEST_CASE("a record goes into the caller's memory, from any first step", "[api][slow]") {
  Setting setting("z = z + 1; record mass = grid_sum(z)");
  std::vector<double> series(2);
  setting.job.outputs = {output_to("mass", series)};
  setting.job.record_every = 2;
  setting.job.run = {.steps = 7};
  CHECK_THAT(setting.refusal(), Contains("has 3 cells, but was given room for 2"));
  setting.job.run.first_step = 3;
  CHECK(run_job(setting.job).records.at(0).step == 6);
  CHECK(series == std::vector<double>{21 + 6, 21 + 18});
}

TEST_CASE("a grid goes from file to file in two calls", "[api]") {
  const Setting setting("u = u");
  ChunkManager manager(on_test_device());
  manager.attach(open_hdf5(setting.in.string()))
      .write_to(create_hdf5(setting.out.string() + ":/copy"))
      .get();
  CHECK(read_dataset(setting.out, "/copy").cells == setting.start.cells);

  manager.attach(open_hdf5(setting.in.string()))
      .write_to(create_hdf5(setting.out.string(), IfExists::replace, Compression::parse("gzip:3")))
      .get();
  CHECK(read_dataset(setting.out, "/u").cells == setting.start.cells);
  CHECK(describe_file(setting.out).grids.at(0).codec == "shuffle+gzip:3");
  CHECK_THAT(message_of([] { create_hdf5("shm://job/u"); }), Contains("cannot be an output"));
}

TEST_CASE("no output replaces a file that a source's series is linked to", "[api]") {
  Setting setting("u = u");
  write_dataset(setting.out, "/pulses", setting.start);
  const fs::path links = setting.folder / "links.h5";
  {
    const H5 file(H5Fcreate(links.c_str(), H5F_ACC_EXCL, H5P_DEFAULT, H5P_DEFAULT));
    H5Lcreate_external(setting.out.c_str(), "/pulses", file, "series", H5P_DEFAULT, H5P_DEFAULT);
  }
  setting.job.sources = {{.field = "u", .series = links.string() + ":/series[0]"}};
  setting.job.if_exists = IfExists::replace;
  CHECK_THAT(setting.refusal(), Contains("out.h5' is also an input"));
  setting.job.outputs = {{.file = links}};
  CHECK_THAT(setting.refusal(), Contains("links.h5' is also an input"));
}

TEST_CASE("the library tells on_warning what the command warns of, once", "[api][slow]") {
  Setting setting("u = u - mean(u)", {.attributes = {{"Slope", {0.01}}}});
  std::vector<std::string> warnings;
  setting.job.manager.on_warning = [&](const std::string& text) { warnings.push_back(text); };
  run_job(setting.job);
  REQUIRE(warnings.size() == 2);
  CHECK_THAT(warnings[0] + warnings[1], Contains("Slope") && Contains("this cell alone"));

  ChunkManager manager(setting.job.manager);
  warnings.clear();
  const Grid u = manager.attach(open_hdf5(setting.in.string()));
  for (int call = 0; call < 2; ++call)
    simulate(manager, *setting.job.stencil, {{"u", u}}, {}).get();
  REQUIRE(warnings.size() == 2);
  CHECK_THAT(warnings[0], Contains("Slope"));
  CHECK_THAT(warnings[1], Contains("this cell alone"));
}

}  // namespace chunkrun::test::api_job
