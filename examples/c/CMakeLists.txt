cmake_minimum_required(VERSION 3.20)
project(digits_in_c C)
find_package(ingot REQUIRED COMPONENTS runtime)

ingot_add_model(digits ../digits/digits.onnx)
add_executable(linked linked.c)
target_link_libraries(linked PRIVATE digits)

ingot_add_model(digits_package ../digits/digits.onnx PACKAGE)
add_executable(loaded loaded.c)
target_link_libraries(loaded PRIVATE ingot::runtime)
