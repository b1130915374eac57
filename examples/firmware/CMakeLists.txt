cmake_minimum_required(VERSION 3.20)
project(firmware C)
find_package(ingot REQUIRED)

# The toolchain file's -mcpu makes these C for that core.
ingot_add_model(shrink shrink.onnx)
ingot_add_model(digits ../digits/digits.onnx)

add_executable(firmware main.c vectors.c)
target_link_libraries(firmware PRIVATE shrink digits)
# newlib's start-up code prints and exits through the debugger, which QEMU stands in for.
target_link_options(firmware PRIVATE --specs=nano.specs --specs=rdimon.specs
                    LINKER:--gc-sections,--undefined=kVectors,--section-start=.vectors=0)
