# wasmbench reads this before a project's own files. It stands in for Google Benchmark and GoogleTest,
# however the project gets them, and turns the project's benchmarks on.
include_guard(GLOBAL)

foreach(name benchmark benchmark_main benchmark::benchmark benchmark::benchmark_main Threads::Threads
    gtest gtest_main gmock gmock_main GTest::gtest GTest::gtest_main GTest::gmock GTest::gmock_main
    GTest::GTest GTest::Main)
  add_library(${name} INTERFACE IMPORTED GLOBAL)
endforeach()

set(FETCHCONTENT_FULLY_DISCONNECTED ON CACHE BOOL "" FORCE)
foreach(name BENCHMARK GOOGLEBENCHMARK GOOGLE_BENCHMARK GOOGLE-BENCHMARK GOOGLEBENCH GBENCHMARK GBENCH
    GOOGLETEST GTEST)
  set(FETCHCONTENT_SOURCE_DIR_${name} "${CMAKE_CURRENT_LIST_DIR}/.cmake" CACHE PATH "" FORCE)
endforeach()

macro(find_package name)
  if("${name}" MATCHES "^([Bb]enchmark|GoogleBenchmark|GTest|Threads)$")
    set(${name}_FOUND TRUE)
  else()
    _find_package(${ARGV})
  endif()
endmacro()

# A copy of one of the two, or a submodule that is not checked out, is passed over.
macro(add_subdirectory folder)
  get_filename_component(wasmbench_folder "${folder}" ABSOLUTE)
  if(EXISTS "${wasmbench_folder}/CMakeLists.txt"
      AND NOT EXISTS "${wasmbench_folder}/include/benchmark/benchmark.h"
      AND NOT EXISTS "${wasmbench_folder}/googlemock")
    _add_subdirectory(${ARGV})
  endif()
endmacro()

macro(option name)
  if("${name}" MATCHES "BENCH|[Bb]ench" AND NOT "${name}" MATCHES "^BENCHMARK_(ENABLE|USE)_|DISABLE|SKIP|_NO_")
    set(${name} ON CACHE BOOL "")
  endif()
  _option(${ARGV})
endmacro()
