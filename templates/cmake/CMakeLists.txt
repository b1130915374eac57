cmake_minimum_required(VERSION 3.16)
set(CMAKE_TOOLCHAIN_FILE ${CMAKE_CURRENT_SOURCE_DIR}/board/toolchain.cmake CACHE FILEPATH "The cross compiler")
set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "Debug, Release, RelWithDebInfo or MinSizeRel")
project(firmware C ASM)

set(board ${CMAKE_CURRENT_SOURCE_DIR}/board)
add_compile_options(-ffreestanding -ffunction-sections -fdata-sections)

add_subdirectory(models)
add_executable(firmware src/main.c src/ingot_serve.c board/link.c board/board.c board/memory.c board/start_up.S)
target_include_directories(firmware PRIVATE src)
target_link_libraries(firmware PRIVATE models gcc)
target_link_options(firmware PRIVATE -nostdlib -L${board} -T${board}/firmware.ld -Wl,--gc-sections)
set_target_properties(firmware PROPERTIES SUFFIX .elf LINK_DEPENDS "${board}/firmware.ld;${board}/board.ld")

add_custom_target(run COMMAND ${CMAKE_CROSSCOMPILING_EMULATOR} $<TARGET_FILE:firmware> USES_TERMINAL VERBATIM)
