# Sets MXKIT_HAS_CUDA if there is an nvcc that can build the module.
set(MXKIT_HAS_CUDA OFF)
if(MXKIT_CUDA)
  include(CheckLanguage)
  check_language(CUDA)
  if(NOT CMAKE_CUDA_COMPILER) # look again next time
    unset(CMAKE_CUDA_COMPILER CACHE)
    return()
  endif()
  if(NOT CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
    set(CMAKE_CUDA_ARCHITECTURES 80-real 90) # the second also as PTX, for any later GPU
  endif()
  enable_language(CXX CUDA)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12.5)
    message(WARNING "The CUDA module needs nvcc 12.5 or later, and is left out.")
  else()
    set(MXKIT_HAS_CUDA ON)
  endif()
endif()
