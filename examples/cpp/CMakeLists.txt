cmake_minimum_required(VERSION 3.20)
project(digits_in_cpp CXX)
find_package(ingot REQUIRED COMPONENTS runtime)

ingot_add_model(digits ../digits/digits.onnx PACKAGE)
add_executable(threads threads.cpp)
target_compile_features(threads PRIVATE cxx_std_17)
target_link_libraries(threads PRIVATE ingot::runtime_static)
