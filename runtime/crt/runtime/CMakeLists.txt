# The generated model needs none of this. It is for firmware that calls microTVM's allocator itself.
cmake_minimum_required(VERSION 3.18)
project(standalone_crt C)

add_library(common STATIC src/runtime/crt/common/crt_backend_api.c)
add_library(memory STATIC src/runtime/crt/memory/stack_allocator.c)
target_include_directories(common PUBLIC include)
target_include_directories(memory PUBLIC include)
