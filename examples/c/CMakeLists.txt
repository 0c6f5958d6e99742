cmake_minimum_required(VERSION 3.16)
project(predict LANGUAGES C)

find_package(lockstep REQUIRED)
add_executable(predict predict.c)
target_link_libraries(predict PRIVATE lockstep::lockstep)
