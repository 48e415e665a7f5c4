find_package(Python 3.11 REQUIRED COMPONENTS Interpreter OPTIONAL_COMPONENTS Development.Module)
if(NOT Python_Development.Module_FOUND)
  message(FATAL_ERROR "Python's headers are missing. Install python3-dev (Fedora: python3-devel).")
endif()

execute_process(
  COMMAND "${Python_EXECUTABLE}" -c "import sysconfig as s; print(s.get_config_var('Py_GIL_DISABLED'))"
  OUTPUT_VARIABLE free_threaded OUTPUT_STRIP_TRAILING_WHITESPACE)
if(free_threaded STREQUAL 1)
  message(FATAL_ERROR "mxkit does not support free-threaded Python, which lacks the stable ABI that the "
                      "extension uses. Use a usual build of Python: mxkit releases the GIL during long calls.")
endif()

option(MXKIT_BUNDLE_OPENMP "Under pip, with GCC: put libgomp in the wheel" OFF)
set(MXKIT_DLPACK_H "" CACHE FILEPATH "DLPack's header, if not that of apache-tvm-ffi")
if(NOT MXKIT_DLPACK_H)
  execute_process(
    COMMAND "${Python_EXECUTABLE}" -c
            "import importlib.util as u; print(u.find_spec('tvm_ffi').submodule_search_locations[0])"
    OUTPUT_VARIABLE tvm_ffi OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  set(MXKIT_DLPACK_H "${tvm_ffi}/include/dlpack/dlpack.h")
endif()
if(NOT EXISTS "${MXKIT_DLPACK_H}")
  message(FATAL_ERROR "dlpack.h is missing. Run: ${Python_EXECUTABLE} -m pip install apache-tvm-ffi")
endif()
configure_file("${MXKIT_DLPACK_H}" include/dlpack/dlpack.h COPYONLY)

add_library(mxkit_python MODULE
  native/arguments.c native/borrow.c native/by_name.c native/call.c native/cuda.c native/dtypes.c
  native/module.c native/mx_tensor.c native/op.c native/op_functions.c native/result.c
  native/route.c native/views.c)
target_compile_definitions(mxkit_python PRIVATE Py_LIMITED_API=0x030B0000)
target_include_directories(mxkit_python SYSTEM PRIVATE "${CMAKE_CURRENT_BINARY_DIR}/include")
target_link_libraries(mxkit_python PRIVATE mxkit_static mxkit_internal Python::Module)
if(MXKIT_CLI)
  target_sources(mxkit_python PRIVATE native/convert.c)
  target_compile_definitions(mxkit_python PRIVATE MXKIT_HAS_CONVERTER)
  target_link_libraries(mxkit_python PRIVATE mxkit_convert)
endif()
# The process may hold another copy of the library, so this one exports none of its names.
target_link_options(mxkit_python PRIVATE $<$<PLATFORM_ID:Linux>:LINKER:--exclude-libs,ALL>)
set_target_properties(mxkit_python PROPERTIES
  OUTPUT_NAME _native PREFIX "" SUFFIX .abi3.so C_VISIBILITY_PRESET hidden
  LIBRARY_OUTPUT_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/mxkit")

if(SKBUILD)
  install(TARGETS mxkit_python DESTINATION mxkit)
  if(MXKIT_HAS_CUDA)
    install(TARGETS mxkit_cuda DESTINATION mxkit)
  endif()
  # The copy keeps its soname, as PyTorch's does. So a process loads one of them, and has one pool of
  # threads. auditwheel would rename it.
  if(MXKIT_BUNDLE_OPENMP)
    get_filename_component(gomp "${OpenMP_gomp_LIBRARY}" REALPATH)
    install(PROGRAMS "${gomp}" DESTINATION mxkit RENAME libgomp.so.1)
    set_target_properties(mxkit_python PROPERTIES INSTALL_RPATH $ORIGIN)
  endif()
  if(MXKIT_CLI AND MXKIT_BUNDLE_OPENMP) # the command cannot know where the package will be
    target_link_options(mxkit_command PRIVATE LINKER:--as-needed,--whole-archive,-l:libgomp.a,--no-whole-archive)
  endif()
  if(MXKIT_CLI)
    install(TARGETS mxkit_command DESTINATION "${SKBUILD_SCRIPTS_DIR}")
  endif()
  return()
endif()

# With these links, the build folder can go on PYTHONPATH.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS RELATIVE "${CMAKE_CURRENT_SOURCE_DIR}" mxkit/*.py)
foreach(source IN LISTS sources)
  get_filename_component(package "${source}" DIRECTORY)
  file(MAKE_DIRECTORY "${CMAKE_CURRENT_BINARY_DIR}/${package}")
  file(CREATE_LINK "${CMAKE_CURRENT_SOURCE_DIR}/${source}" "${CMAKE_CURRENT_BINARY_DIR}/${source}"
       SYMBOLIC)
endforeach()
if(MXKIT_HAS_CUDA)
  file(CREATE_LINK "${PROJECT_BINARY_DIR}/mxkit-cuda.so"
       "${CMAKE_CURRENT_BINARY_DIR}/mxkit/mxkit-cuda.so" SYMBOLIC)
endif()
