find_package(Boost CONFIG REQUIRED COMPONENTS context)

add_library(lanemalloc_simulator STATIC fiber.cpp scheduler.cpp)
target_include_directories(lanemalloc_simulator PUBLIC
  ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/tests)
target_link_libraries(lanemalloc_simulator PRIVATE Boost::context)
# The scheduler stands for the hardware: all lanes share its state, with nothing to order them.
target_compile_options(lanemalloc_simulator PRIVATE -fno-sanitize=all -O2)
