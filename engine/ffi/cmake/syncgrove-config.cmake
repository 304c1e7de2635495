# Defines syncgrove::syncgrove, the shared library, and syncgrove::static. It looks only in the
# installation that it belongs to, which can therefore be moved.

if(TARGET syncgrove::syncgrove)
    return()
endif()

# A function, so that the caller's variables stay as they are.
function(_syncgrove_import)
    get_filename_component(prefix "${CMAKE_CURRENT_FUNCTION_LIST_DIR}/../.." ABSOLUTE)
    # cargo-c puts the libraries above this file, in a folder whose name depends on the system.
    file(GLOB found "${prefix}/lib*/pkgconfig/syncgrove.pc" "${prefix}/lib/*/pkgconfig/syncgrove.pc")
    if(NOT found)
        set(syncgrove_FOUND FALSE PARENT_SCOPE)
        set(syncgrove_NOT_FOUND_MESSAGE "${prefix} has no pkgconfig/syncgrove.pc" PARENT_SCOPE)
        return()
    endif()
    list(GET found 0 description)
    get_filename_component(libraries "${description}/../.." ABSOLUTE)
    # They stay flags, so that a target of the game named `m` or `util` is not taken for one.
    file(STRINGS "${description}" private REGEX "^Libs.private:")
    string(REGEX MATCHALL " -l[^ ]+" system_libraries "${private}")
    list(TRANSFORM system_libraries STRIP)

    add_library(syncgrove::syncgrove SHARED IMPORTED)
    add_library(syncgrove::static STATIC IMPORTED)
    set_target_properties(syncgrove::syncgrove syncgrove::static PROPERTIES
        INTERFACE_INCLUDE_DIRECTORIES "${prefix}/include")
    set_target_properties(syncgrove::syncgrove PROPERTIES
        IMPORTED_LOCATION "${libraries}/libsyncgrove_ffi${CMAKE_SHARED_LIBRARY_SUFFIX}")
    set_target_properties(syncgrove::static PROPERTIES
        IMPORTED_LOCATION "${libraries}/libsyncgrove_ffi${CMAKE_STATIC_LIBRARY_SUFFIX}"
        INTERFACE_LINK_LIBRARIES "${system_libraries}")
endfunction()

_syncgrove_import()
