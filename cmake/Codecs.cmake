# Provides the targets codec::blosc, codec::deflate, codec::lzf and codec::zstd. Not every release has a CMake package.
foreach(codec blosc deflate lzf zstd)
  if(NOT TARGET codec::${codec})
    find_path(${codec}_INCLUDE_DIR NAMES lib${codec}.h ${codec}.h PATH_SUFFIXES lib${codec} REQUIRED)
    find_library(${codec}_LIBRARY ${codec} REQUIRED)
    add_library(codec::${codec} UNKNOWN IMPORTED)
    set_target_properties(codec::${codec} PROPERTIES
      IMPORTED_LOCATION ${${codec}_LIBRARY} INTERFACE_INCLUDE_DIRECTORIES ${${codec}_INCLUDE_DIR})
  endif()
endforeach()
