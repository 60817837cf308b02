# Rankline::regions        the header for C and C++; it links nothing of Rankline's
# Rankline_FORTRAN_SOURCE  the Fortran module, to add to a target's sources
# Rankline_EXECUTABLE      the command
get_filename_component(_rankline_root "${CMAKE_CURRENT_LIST_DIR}/../../.." ABSOLUTE)
set(Rankline_FORTRAN_SOURCE "${_rankline_root}/include/rankline.f90")
set(Rankline_EXECUTABLE "${_rankline_root}/bin/rankline")

if(NOT TARGET Rankline::regions)
  add_library(Rankline::regions INTERFACE IMPORTED)
  set_target_properties(Rankline::regions PROPERTIES
    INTERFACE_INCLUDE_DIRECTORIES "${_rankline_root}/include"
    INTERFACE_LINK_LIBRARIES "${CMAKE_DL_LIBS}")
endif()
unset(_rankline_root)
