#include "ground/proj_library.hpp"

#include <chunkrun/core/python_package.hpp>
#include <chunkrun/core/shared_library.hpp>
#include <memory>

namespace chunkrun::proj {
namespace {

// The few declarations that are needed from proj.h, which have not changed since PROJ 6.
struct Context;
struct Object;
constexpr int compound_system = 16;
constexpr int bound_system = 19;
constexpr int cartesian_axes = 1;
constexpr int ellipsoidal_axes = 2;
constexpr int equivalent_but_for_axis_order = 2;

SharedLibrary load() {
  if (const auto bundled = packaged_file("chunkrun", "libchunkrun-proj"))
    return SharedLibrary(bundled->c_str());
  for (const char* name : {"libproj.so.25", "libproj.so.22", "libproj.so.19", "libproj.so.15"}) {
    if (SharedLibrary library(name); library) return library;
  }
  return SharedLibrary("libproj.so");
}

class Session {
 public:
  using Owned = std::unique_ptr<Object, Object* (*)(Object*)>;

  explicit operator bool() const { return context_ != nullptr; }

  Owned create(std::string system) {
    // Without this, a PROJ string is an operation and not a system.
    if (system.starts_with('+') && system.find("type=crs") == std::string::npos)
      system += " +type=crs";
    return call("proj_create", system.c_str());
  }

  template <class... Arguments>
  Owned call(const char* name, Arguments... arguments) {
    return {ask<Object*>(name, arguments...), library_.find<Object*(Object*)>("proj_destroy")};
  }

  template <class Result, class... Arguments>
  Result ask(const char* name, Arguments... arguments) {
    auto* const function = library_.find<Result(Context*, Arguments...)>(name);
    return function != nullptr ? function(context_.get(), arguments...) : Result{};
  }

  int type_of(const Owned& object) const {
    return object ? library_.find<int(Object*)>("proj_get_type")(object.get()) : 0;
  }

  // A system may be wrapped with its shift to another datum.
  Owned unbound(Owned system) {
    return type_of(system) == bound_system ? call("proj_get_source_crs", system.get())
                                           : std::move(system);
  }

  // Of the first axis.
  std::optional<double> unit_size(const Owned& axes) {
    double size = 0;
    const char** const unwanted = nullptr;
    const bool is_known =
        axes && ask<int>("proj_cs_get_axis_info", axes.get(), 0, unwanted, unwanted, unwanted,
                         &size, unwanted, unwanted, unwanted) != 0;
    return is_known && size > 0 ? std::optional(size) : std::nullopt;
  }

 private:
  std::shared_ptr<Context> start() const {
    auto* const create = library_.find<Context*()>("proj_context_create");
    if (create == nullptr) return nullptr;
    std::shared_ptr<Context> context(create(),
                                     library_.find<Context*(Context*)>("proj_context_destroy"));
    // PROJ would otherwise print its parse errors to stderr.
    using Log = void(void*, int, const char*);
    library_.find<void(Context*, void*, Log*)>("proj_log_func")(context.get(), nullptr,
                                                                [](void*, int, const char*) {});
    if (const auto database = packaged_file("chunkrun", "proj.db")) {
      library_.find<int(Context*, const char*, void*, void*)>("proj_context_set_database_path")(
          context.get(), database->c_str(), nullptr, nullptr);
    }
    return context;
  }

  SharedLibrary library_ = load();
  std::shared_ptr<Context> context_ = start();
};

}  // namespace

bool is_installed() {
  return static_cast<bool>(load());
}

std::optional<Units> units_of(const std::string& system) {
  Session proj;
  if (!proj) return std::nullopt;
  Session::Owned ground = proj.unbound(proj.create(system));
  Units units;
  if (proj.type_of(ground) == compound_system) {
    if (const Session::Owned heights =
            proj.unbound(proj.call("proj_crs_get_sub_crs", ground.get(), 1)))
      units.height = proj.unit_size(proj.call("proj_crs_get_coordinate_system", heights.get()));
    ground = proj.unbound(proj.call("proj_crs_get_sub_crs", ground.get(), 0));
  }
  if (!ground) return std::nullopt;
  const Session::Owned axes = proj.call("proj_crs_get_coordinate_system", ground.get());
  const std::optional<double> size = proj.unit_size(axes);
  const int kind = size ? proj.ask<int>("proj_cs_get_type", axes.get()) : 0;
  if (kind != cartesian_axes && kind != ellipsoidal_axes) return std::nullopt;
  units.are_angles = kind == ellipsoidal_axes;
  units.size = *size;
  if (const Session::Owned shape = proj.call("proj_get_ellipsoid", ground.get())) {
    double* const unwanted = nullptr;
    proj.ask<int>("proj_ellipsoid_get_parameters", shape.get(), &units.semi_major_axis, unwanted,
                  static_cast<int*>(nullptr), unwanted);
  }
  return units;
}

std::optional<bool> are_equivalent(const std::string& a, const std::string& b) {
  Session proj;
  if (!proj) return std::nullopt;
  const Session::Owned first = proj.unbound(proj.create(a));
  const Session::Owned second = proj.unbound(proj.create(b));
  if (!first || !second) return std::nullopt;
  return proj.ask<int>("proj_is_equivalent_to_with_ctx", first.get(), second.get(),
                       equivalent_but_for_axis_order) != 0;
}

}  // namespace chunkrun::proj
