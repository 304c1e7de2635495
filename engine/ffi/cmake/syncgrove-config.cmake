# Defines syncgrove::syncgrove, the shared library, and syncgrove::static. It takes their places
# from the pkg-config file, which cargo-c writes for each installation.

if(TARGET syncgrove::syncgrove)
    return()
endif()

include(CMakeFindDependencyMacro)
find_dependency(PkgConfig)

# A function, so that the caller's variables stay as they are.
function(_syncgrove_import)
    get_filename_component(prefix "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.." ABSOLUTE)
    list(PREPEND CMAKE_PREFIX_PATH "${prefix}")
    pkg_check_modules(_syncgrove REQUIRED QUIET IMPORTED_TARGET syncgrove)

    add_library(syncgrove::syncgrove INTERFACE IMPORTED)
    target_link_libraries(syncgrove::syncgrove INTERFACE PkgConfig::_syncgrove)

    set(archive "${CMAKE_STATIC_LIBRARY_PREFIX}syncgrove_ffi${CMAKE_STATIC_LIBRARY_SUFFIX}")
    set(system_libraries ${_syncgrove_STATIC_LIBRARIES})
    list(REMOVE_ITEM system_libraries syncgrove_ffi)
    add_library(syncgrove::static STATIC IMPORTED)
    set_target_properties(syncgrove::static PROPERTIES
        IMPORTED_LOCATION "${_syncgrove_LIBDIR}/${archive}"
        INTERFACE_INCLUDE_DIRECTORIES "${_syncgrove_INCLUDEDIR}"
        INTERFACE_LINK_LIBRARIES "${system_libraries}")
endfunction()

_syncgrove_import()
