# The installed tree holds no absolute path, so it can be moved.
include(CMakePackageConfigHelpers)

set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/lanemalloc)

install(DIRECTORY include/lanemalloc TYPE INCLUDE)
install(TARGETS lanemalloc EXPORT lanemalloc-targets)
if(LANEMALLOC_HAS_CUDA)
  install(TARGETS lanemalloc_cuda lanemalloc_override lanemalloc_override_inline
    EXPORT lanemalloc-targets)
  configure_file(cmake/lanemalloc-relink.pc.in lanemalloc-relink.pc @ONLY)
  install(FILES ${PROJECT_BINARY_DIR}/lanemalloc-relink.pc
    DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
endif()
if(TARGET lanemalloc_preload)
  install(TARGETS lanemalloc_preload LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
endif()
if(LANEMALLOC_BUILD_CLI)
  install(TARGETS lanemalloc_cli)
endif()

install(EXPORT lanemalloc-targets NAMESPACE lanemalloc:: DESTINATION ${package_dir})
# Sources that were written for 0.1 build unchanged.
write_basic_package_version_file(lanemalloc-config-version.cmake COMPATIBILITY SameMajorVersion)
install(FILES cmake/lanemalloc-config.cmake ${PROJECT_BINARY_DIR}/lanemalloc-config-version.cmake
  DESTINATION ${package_dir})

file(RELATIVE_PATH include_from_pkgconfig
  ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
configure_file(cmake/lanemalloc.pc.in lanemalloc.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/lanemalloc.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)

# A build has one CPack configuration, which is the enclosing project's if there is one.
if(PROJECT_IS_TOP_LEVEL)
  set(CPACK_GENERATOR TGZ)
  set(CPACK_SYSTEM_NAME ${CMAKE_SYSTEM_NAME}-${CMAKE_SYSTEM_PROCESSOR})
  include(CPack)
endif()
