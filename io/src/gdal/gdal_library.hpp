#pragma once

#include <chunkrun/core/element_type.hpp>
#include <chunkrun/core/shared_library.hpp>
#include <cstdarg>
#include <optional>
#include <string>

/// GDAL's C interface, as far as it is needed. GDAL brings over a hundred libraries with it, so it
/// is loaded on first use, and building needs none of its headers.
namespace chunkrun::gdal {

/// A driver, dataset, band, colour table or coordinate system.
using Handle = void*;
/// Ends at a null.
using Strings = const char* const*;

struct XmlNode {
  enum Kind : int { element, text, attribute };
  Kind kind;
  const char* value;
  const XmlNode* next;
  const XmlNode* child;
};

/// Red, green, blue and alpha.
struct Colour {
  std::int16_t parts[4];
};

enum Severity : int { warning = 2, failure = 3 };
enum OpenFlags : unsigned { for_update = 1, as_raster = 2, with_reasons = 0x40, hashed = 0x200 };
enum MaskFlags : int { all_valid = 1, by_nodata = 8 };
enum ColourRole : int { red = 3, green = 4, blue = 5, alpha = 6 };
inline constexpr int for_reading = 0;
inline constexpr int rgb_palette = 1;

class Library {
 public:
  /// Null if no GDAL from 3.2 on is installed.
  static const Library* find();
  /// Throws UsageError without one. `need` is a clause, such as "'a.tif' is a TIFF file".
  static void require(const std::string& need);

 private:
  Library();
  static SharedLibrary load();
  template <class Function>
  Function* needed(const char* name) {
    auto* const function = library_.find<Function>(name);
    if (function == nullptr) is_whole_ = false;
    return function;
  }

  SharedLibrary library_ = load();
  bool is_whole_ = true;

 public:
  using Int64 = std::int64_t;
  using ErrorHandler = void(int, int, const char*);
  using Fetcher = void*(const char*, Strings, void*, void*, void*, void*, void*);

// NOLINTBEGIN(bugprone-macro-parentheses): they declare that name.
#define CHUNKRUN_GDAL_CALL(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = needed<__VA_ARGS__>(#symbol)
#define CHUNKRUN_GDAL_LATER_CALL(name, symbol, ...) \
  std::add_pointer_t<__VA_ARGS__> name = library_.find<__VA_ARGS__>(#symbol)
  // NOLINTEND(bugprone-macro-parentheses)
  CHUNKRUN_GDAL_CALL(version_info, GDALVersionInfo, const char*(const char*));
  CHUNKRUN_GDAL_CALL(allocate, CPLCalloc, void*(std::size_t, std::size_t));
  CHUNKRUN_GDAL_CALL(free, VSIFree, void(void*));
  CHUNKRUN_GDAL_CALL(free_strings, CSLDestroy, void(char**));
  CHUNKRUN_GDAL_CALL(unlink, VSIUnlink, int(const char*));
  CHUNKRUN_GDAL_CALL(report_error, CPLErrorV, void(int, int, const char*, std::va_list));
  CHUNKRUN_GDAL_CALL(push_error_handler, CPLPushErrorHandlerEx, void(ErrorHandler*, void*));
  CHUNKRUN_GDAL_CALL(pop_error_handler, CPLPopErrorHandler, void());
  CHUNKRUN_GDAL_CALL(error_handler_data, CPLGetErrorHandlerUserData, void*());
  CHUNKRUN_GDAL_CALL(push_fetcher, CPLHTTPPushFetchCallback, int(Fetcher*, void*));
  CHUNKRUN_GDAL_CALL(pop_fetcher, CPLHTTPPopFetchCallback, int());
  CHUNKRUN_GDAL_CALL(thread_options, CPLGetThreadLocalConfigOptions, char**());
  CHUNKRUN_GDAL_CALL(set_thread_options, CPLSetThreadLocalConfigOptions, void(Strings));
  CHUNKRUN_GDAL_CALL(set_thread_option, CPLSetThreadLocalConfigOption,
                     void(const char*, const char*));
  CHUNKRUN_GDAL_CALL(cache_limit, GDALGetCacheMax64, Int64());
  CHUNKRUN_GDAL_CALL(set_cache_limit, GDALSetCacheMax64, void(Int64));
  CHUNKRUN_GDAL_CALL(parse_xml_file, CPLParseXMLFile, XmlNode*(const char*));
  CHUNKRUN_GDAL_CALL(xml_value, CPLGetXMLValue,
                     const char*(const XmlNode*, const char*, const char*));
  CHUNKRUN_GDAL_CALL(free_xml, CPLDestroyXMLNode, void(XmlNode*));

  CHUNKRUN_GDAL_CALL(register_drivers, GDALAllRegister, void());
  CHUNKRUN_GDAL_CALL(driver_count, GDALGetDriverCount, int());
  CHUNKRUN_GDAL_CALL(driver_at, GDALGetDriver, Handle(int));
  CHUNKRUN_GDAL_CALL(driver_named, GDALGetDriverByName, Handle(const char*));
  CHUNKRUN_GDAL_CALL(driver_of, GDALGetDatasetDriver, Handle(Handle));
  CHUNKRUN_GDAL_CALL(identify, GDALIdentifyDriverEx,
                     Handle(const char*, unsigned, Strings, Strings));
  CHUNKRUN_GDAL_CALL(open, GDALOpenEx, Handle(const char*, unsigned, Strings, Strings, Strings));
  CHUNKRUN_GDAL_CALL(create, GDALCreate, Handle(Handle, const char*, int, int, int, int, Strings));
  CHUNKRUN_GDAL_CALL(create_copy, GDALCreateCopy,
                     Handle(Handle, const char*, Handle, int, Strings, void*, void*));
  CHUNKRUN_GDAL_CALL(close, GDALClose, void(Handle));

  CHUNKRUN_GDAL_CALL(description, GDALGetDescription, const char*(Handle));
  CHUNKRUN_GDAL_CALL(set_description, GDALSetDescription, void(Handle, const char*));
  CHUNKRUN_GDAL_CALL(items, GDALGetMetadata, Strings(Handle, const char*));
  CHUNKRUN_GDAL_CALL(item, GDALGetMetadataItem, const char*(Handle, const char*, const char*));
  CHUNKRUN_GDAL_CALL(set_item, GDALSetMetadataItem,
                     int(Handle, const char*, const char*, const char*));

  CHUNKRUN_GDAL_CALL(files, GDALGetFileList, char**(Handle));
  CHUNKRUN_GDAL_CALL(cols, GDALGetRasterXSize, int(Handle));
  CHUNKRUN_GDAL_CALL(rows, GDALGetRasterYSize, int(Handle));
  CHUNKRUN_GDAL_CALL(band_count, GDALGetRasterCount, int(Handle));
  CHUNKRUN_GDAL_CALL(band, GDALGetRasterBand, Handle(Handle, int));
  CHUNKRUN_GDAL_CALL(control_point_count, GDALGetGCPCount, int(Handle));
  CHUNKRUN_GDAL_CALL(transform, GDALGetGeoTransform, int(Handle, double*));
  CHUNKRUN_GDAL_CALL(set_transform, GDALSetGeoTransform, int(Handle, double*));
  CHUNKRUN_GDAL_CALL(system, GDALGetSpatialRef, Handle(Handle));
  CHUNKRUN_GDAL_CALL(set_system, GDALSetProjection, int(Handle, const char*));
  CHUNKRUN_GDAL_CALL(move_bands, GDALDatasetRasterIOEx,
                     int(Handle, int, int, int, int, int, void*, int, int, int, int, int*, Int64,
                         Int64, Int64, void*));

  CHUNKRUN_GDAL_CALL(band_type, GDALGetRasterDataType, int(Handle));
  CHUNKRUN_GDAL_CALL(type_named, GDALGetDataTypeByName, int(const char*));
  CHUNKRUN_GDAL_CALL(type_bytes, GDALGetDataTypeSizeBytes, int(int));
  CHUNKRUN_GDAL_CALL(block_size, GDALGetBlockSize, void(Handle, int*, int*));
  CHUNKRUN_GDAL_CALL(nodata, GDALGetRasterNoDataValue, double(Handle, int*));
  CHUNKRUN_GDAL_CALL(set_nodata, GDALSetRasterNoDataValue, int(Handle, double));
  CHUNKRUN_GDAL_CALL(scale, GDALGetRasterScale, double(Handle, int*));
  CHUNKRUN_GDAL_CALL(set_scale, GDALSetRasterScale, int(Handle, double));
  CHUNKRUN_GDAL_CALL(offset, GDALGetRasterOffset, double(Handle, int*));
  CHUNKRUN_GDAL_CALL(set_offset, GDALSetRasterOffset, int(Handle, double));
  CHUNKRUN_GDAL_CALL(units, GDALGetRasterUnitType, const char*(Handle));
  CHUNKRUN_GDAL_CALL(set_units, GDALSetRasterUnitType, int(Handle, const char*));
  CHUNKRUN_GDAL_CALL(colour_role, GDALGetRasterColorInterpretation, int(Handle));
  CHUNKRUN_GDAL_CALL(set_colour_role, GDALSetRasterColorInterpretation, int(Handle, int));
  CHUNKRUN_GDAL_CALL(palette, GDALGetRasterColorTable, Handle(Handle));
  CHUNKRUN_GDAL_CALL(set_palette, GDALSetRasterColorTable, int(Handle, Handle));
  CHUNKRUN_GDAL_CALL(new_palette, GDALCreateColorTable, Handle(int));
  CHUNKRUN_GDAL_CALL(free_palette, GDALDestroyColorTable, void(Handle));
  CHUNKRUN_GDAL_CALL(colour_count, GDALGetColorEntryCount, int(Handle));
  CHUNKRUN_GDAL_CALL(colour, GDALGetColorEntryAsRGB, int(Handle, int, Colour*));
  CHUNKRUN_GDAL_CALL(set_colour, GDALSetColorEntry, void(Handle, int, const Colour*));
  CHUNKRUN_GDAL_CALL(mask_flags, GDALGetMaskFlags, int(Handle));
  CHUNKRUN_GDAL_CALL(mask, GDALGetMaskBand, Handle(Handle));
  CHUNKRUN_GDAL_CALL(move_band, GDALRasterIOEx,
                     int(Handle, int, int, int, int, int, void*, int, int, int, Int64, Int64,
                         void*));
  CHUNKRUN_GDAL_CALL(write_block, GDALWriteBlock, int(Handle, int, int, void*));
  CHUNKRUN_GDAL_CALL(drop_blocks, GDALFlushRasterCache, int(Handle));
  // These came with the types, in GDAL 3.5.
  CHUNKRUN_GDAL_LATER_CALL(int64_nodata, GDALGetRasterNoDataValueAsInt64, Int64(Handle, int*));
  CHUNKRUN_GDAL_LATER_CALL(uint64_nodata, GDALGetRasterNoDataValueAsUInt64,
                           std::uint64_t(Handle, int*));
  CHUNKRUN_GDAL_LATER_CALL(set_int64_nodata, GDALSetRasterNoDataValueAsInt64, int(Handle, Int64));
  CHUNKRUN_GDAL_LATER_CALL(set_uint64_nodata, GDALSetRasterNoDataValueAsUInt64,
                           int(Handle, std::uint64_t));

  CHUNKRUN_GDAL_CALL(new_system, OSRNewSpatialReference, Handle(const char*));
  CHUNKRUN_GDAL_CALL(free_system, OSRRelease, void(Handle));
  CHUNKRUN_GDAL_CALL(read_system, OSRSetFromUserInput, int(Handle, const char*));
  CHUNKRUN_GDAL_CALL(write_wkt, OSRExportToWktEx, int(Handle, char**, Strings));
  CHUNKRUN_GDAL_CALL(is_geographic, OSRIsGeographic, int(Handle));
  CHUNKRUN_GDAL_CALL(is_derived_geographic, OSRIsDerivedGeographic, int(Handle));
  CHUNKRUN_GDAL_CALL(is_projected, OSRIsProjected, int(Handle));
  CHUNKRUN_GDAL_CALL(linear_unit, OSRGetLinearUnits, double(Handle, char**));
  CHUNKRUN_GDAL_CALL(angular_unit, OSRGetAngularUnits, double(Handle, char**));
  CHUNKRUN_GDAL_CALL(semi_major_axis, OSRGetSemiMajor, double(Handle, int*));
  CHUNKRUN_GDAL_CALL(inverse_flattening, OSRGetInvFlattening, double(Handle, int*));
  CHUNKRUN_GDAL_CALL(prime_meridian, OSRGetPrimeMeridian, double(Handle, char**));
  CHUNKRUN_GDAL_CALL(system_node, OSRGetAttrValue, const char*(Handle, const char*, int));
  CHUNKRUN_GDAL_CALL(projection_parameter, OSRGetNormProjParm,
                     double(Handle, const char*, double, int*));
#undef CHUNKRUN_GDAL_CALL
#undef CHUNKRUN_GDAL_LATER_CALL

  /// GDAL's code for the type in which it moves such cells, or 0 if this version has none. Before
  /// 3.7, signed bytes pass for unsigned ones. float16 moves as float32.
  int code_of(ElementType type) const;
  /// Empty for complex numbers.
  std::optional<ElementType> type_of(Handle raster_band) const;

  /// Lets GDAL's one cache of blocks, which is otherwise next to nothing, grow to that.
  void allow_cache(std::int64_t bytes) const;
};

}  // namespace chunkrun::gdal
