# cmake --install, find_package(chunkrun), and a Debian package from cpack.
include(GNUInstallDirs)
include(CMakePackageConfigHelpers)

set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/chunkrun)

foreach(module core paging io kernels api algorithms)
  install(TARGETS chunkrun_${module} EXPORT chunkrun INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY ${module}/include/ TYPE INCLUDE)
endforeach()
install(TARGETS chunkrun_picture EXPORT chunkrun)
if(TARGET chunkrun_mpi)
  # A set of its own, so that only a project that has MPI gets the target.
  install(TARGETS chunkrun_mpi EXPORT chunkrun-mpi INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY mpi/include/ TYPE INCLUDE)
  install(EXPORT chunkrun-mpi NAMESPACE chunkrun:: FILE chunkrun-mpi-targets.cmake DESTINATION ${package_folder})
endif()
if(TARGET chunkrun_mpi_plugin)
  install(TARGETS chunkrun_mpi_plugin LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR}/chunkrun)
  if(CHUNKRUN_BUILD_TOOL)
    file(RELATIVE_PATH plugin_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/chunkrun)
    set_property(TARGET chunkrun_tool APPEND PROPERTY INSTALL_RPATH $ORIGIN/${plugin_folder})
  endif()
endif()
if(TARGET chunkrun_fortran)
  # Not among the headers: gfortran does not look in /usr/include, and pkg-config would not name it.
  set(module_folder ${CMAKE_INSTALL_LIBDIR}/chunkrun/fortran)
  install(TARGETS chunkrun_fortran EXPORT chunkrun-c INCLUDES DESTINATION ${module_folder})
  install(DIRECTORY $<TARGET_PROPERTY:chunkrun_fortran,Fortran_MODULE_DIRECTORY>/ DESTINATION ${module_folder})
  # One chunkrun.pc serves both languages, since C takes nothing from the static library.
  set(fortran_cflags " -I\${libdir}/chunkrun/fortran")
  set(fortran_libs " -lchunkrun_fortran")
endif()
if(TARGET chunkrun_c)
  # A set of its own, which needs none of the C++ library's dependencies.
  install(TARGETS chunkrun_c EXPORT chunkrun-c INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})
  install(DIRECTORY bindings/c/include/ TYPE INCLUDE)
  install(EXPORT chunkrun-c NAMESPACE chunkrun:: FILE chunkrun-c-targets.cmake DESTINATION ${package_folder})
  # Where it finds chunkrun-mpi.so.
  set_property(TARGET chunkrun_c APPEND PROPERTY INSTALL_RPATH $ORIGIN/chunkrun)
  file(RELATIVE_PATH include_from_lib ${CMAKE_INSTALL_FULL_LIBDIR} ${CMAKE_INSTALL_FULL_INCLUDEDIR})
  configure_file(bindings/c/chunkrun.pc.in chunkrun.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/chunkrun.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
if(CHUNKRUN_BUILD_TOOL)
  install(TARGETS chunkrun_tool)
  set(completion ${PROJECT_BINARY_DIR}/tools/completion)
  install(FILES ${completion}.bash OPTIONAL RENAME chunkrun
          DESTINATION ${CMAKE_INSTALL_DATADIR}/bash-completion/completions)
  install(FILES ${completion}.zsh OPTIONAL RENAME _chunkrun
          DESTINATION ${CMAKE_INSTALL_DATADIR}/zsh/vendor-completions)
  install(FILES ${completion}.fish OPTIONAL RENAME chunkrun.fish
          DESTINATION ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d)
endif()
install(FILES README.md LICENSE TYPE DOC)
install(DIRECTORY docs examples TYPE DOC)

install(EXPORT chunkrun NAMESPACE chunkrun:: FILE chunkrun-targets.cmake DESTINATION ${package_folder})
write_basic_package_version_file(chunkrun-config-version.cmake COMPATIBILITY AnyNewerVersion)
install(FILES cmake/chunkrun-config.cmake cmake/Codecs.cmake
              ${PROJECT_BINARY_DIR}/chunkrun-config-version.cmake
        DESTINATION ${package_folder})

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT "The chunkrun maintainers")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "pocl-opencl-icd | opencl-icd")
# These are needed only to build against the library, but for libnetcdf, which reads NetCDF-3, PROJ,
# which knows the units of coordinate systems, and GDAL, which reads and writes rasters.
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS
    "gdal-bin, ocl-icd-opencl-dev, libblosc-dev, libclblast-dev, libdeflate-dev, libfmt-dev, libhdf5-dev, liblzf-dev, libnetcdf-dev, libopenmpi-dev, libpng-dev, libproj25, libzstd-dev")
include(CPack)
