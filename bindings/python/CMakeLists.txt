# The package `chunkrun`. It can be imported from this folder's build tree, and pip installs it.
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)
find_package(nanobind 3 CONFIG REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS native/*.cpp)
nanobind_add_module(chunkrun_python NB_SUPPRESS_WARNINGS NB_DOMAIN chunkrun ${sources})
set_target_properties(nanobind-static PROPERTIES UNITY_BUILD OFF EXPORT_COMPILE_COMMANDS OFF)
set_target_properties(chunkrun_python PROPERTIES OUTPUT_NAME _native LIBRARY_OUTPUT_DIRECTORY chunkrun)
chunkrun_check_source(chunkrun_python)
target_compile_definitions(chunkrun_python PRIVATE CHUNKRUN_VERSION="${PROJECT_VERSION}")
target_link_libraries(chunkrun_python PRIVATE chunkrun::algorithms chunkrun_front)
target_link_options(chunkrun_python PRIVATE LINKER:--exclude-libs,ALL)

file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/chunkrun)
file(GLOB entries RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} CONFIGURE_DEPENDS chunkrun/*)
list(FILTER entries EXCLUDE REGEX __pycache__)
foreach(entry IN LISTS entries)
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${entry} ${CMAKE_CURRENT_BINARY_DIR}/${entry} SYMBOLIC)
endforeach()

if(TARGET chunkrun_tool)
  # The package's command is the tool as a module, and a launcher, which says why.
  target_compile_options(chunkrun_tool PRIVATE -fPIC)
  add_library(chunkrun_python_tool MODULE $<TARGET_OBJECTS:chunkrun_tool>)
  set_target_properties(chunkrun_python_tool PROPERTIES
    OUTPUT_NAME chunkrun-command LINKER_LANGUAGE CXX LIBRARY_OUTPUT_DIRECTORY chunkrun)
  target_link_libraries(chunkrun_python_tool PRIVATE $<TARGET_PROPERTY:chunkrun_tool,LINK_LIBRARIES>)
  target_link_options(chunkrun_python_tool PRIVATE LINKER:--exclude-libs,ALL LINKER:--gc-sections)

  add_executable(chunkrun_python_command command/launcher.cpp)
  set_target_properties(chunkrun_python_command PROPERTIES OUTPUT_NAME chunkrun RUNTIME_OUTPUT_DIRECTORY chunkrun)
  chunkrun_check_source(chunkrun_python_command)
  target_link_libraries(chunkrun_python_command PRIVATE ${CMAKE_DL_LIBS})
  add_dependencies(chunkrun_python_command chunkrun_python_tool)
endif()

if(SKBUILD)
  install(TARGETS chunkrun_python chunkrun_python_tool chunkrun_python_command DESTINATION chunkrun)
  # Outside the package, so that the command starts without importing NumPy.
  install(FILES chunkrun/__main__.py DESTINATION . RENAME _chunkrun_command.py)
endif()
