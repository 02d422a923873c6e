include(${PROJECT_SOURCE_DIR}/cmake/testing.cmake)

foreach(directory unit simulator conformance runtime override cli package)
  if(EXISTS ${CMAKE_CURRENT_SOURCE_DIR}/${directory}/CMakeLists.txt)
    add_subdirectory(${directory})
  endif()
endforeach()
