find_package(Eigen3 CONFIG REQUIRED)
find_package(GTest CONFIG REQUIRED)

include(maths.cmake)
