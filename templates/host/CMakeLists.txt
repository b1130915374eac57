cmake_minimum_required(VERSION 3.16)
set(CMAKE_BUILD_TYPE Release CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel")
project(firmware C)

add_subdirectory(models)
add_executable(firmware src/main.c src/ingot_serve.c board/link.c)
target_include_directories(firmware PRIVATE src)
target_link_libraries(firmware PRIVATE models)
