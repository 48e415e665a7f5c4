cmake_minimum_required(VERSION 3.16)

set(version_header "${CMAKE_CURRENT_SOURCE_DIR}/include/mxkit/version.h")
file(STRINGS "${version_header}" version_line REGEX "define MXK_VERSION ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${version_header}")

project(mxkit VERSION ${version} LANGUAGES C
        DESCRIPTION "Exact MX quantisation at the speed of memory")

option(MXKIT_OPENMP "Use OpenMP for threads, if the compiler has it" ON)
option(MXKIT_CLI "Build the mxkit command (needs json-c)" ON)
option(MXKIT_EXTRAS "Build the examples and the benchmark" OFF)
option(MXKIT_TESTS "Build the tests (needs cmocka, and the command)" OFF)
option(MXKIT_EMULATE "For tests only: run the AVX-512 tiers on AVX2 (needs clang and SIMDe)" OFF)

if(NOT CMAKE_BUILD_TYPE AND CMAKE_SOURCE_DIR STREQUAL PROJECT_SOURCE_DIR)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_C_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")
set(CMAKE_ARCHIVE_OUTPUT_DIRECTORY "${PROJECT_BINARY_DIR}")

# The bytes depend on IEEE arithmetic as written, whatever flags the builder adds.
add_compile_options(-fno-fast-math -ffp-contract=off)
add_compile_options(-Wall -Wextra -Wpedantic -Wshadow -Wconversion -Wdouble-promotion -Wvla
                    -Wformat=2 -Wstrict-prototypes -Wmissing-prototypes)
add_compile_definitions(_GNU_SOURCE)

include(GNUInstallDirs)
include(cmake/tiers.cmake)
find_package(Threads REQUIRED)
if(MXKIT_OPENMP)
  find_package(OpenMP COMPONENTS C)
endif()

add_subdirectory(src)
if(MXKIT_CLI)
  add_subdirectory(cli)
endif()
if(MXKIT_EXTRAS)
  add_subdirectory(bench)
  add_subdirectory(examples)
endif()
if(MXKIT_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
include(cmake/install.cmake)
