! Regions, markers and counters for Rankline. Compile this file with the program, but without -finstrument-functions.
! Without `rankline record` the calls do nothing. Before glibc 2.34, link with -ldl.
!
! SPDX-License-Identifier: MIT OR Apache-2.0
module rankline
  use, intrinsic :: iso_c_binding
  implicit none
  private
  public :: rankline_begin, rankline_end, rankline_marker, rankline_counter

  interface
    function dlsym(handle, symbol) bind(c, name='dlsym')
      import :: c_ptr, c_char, c_funptr
      type(c_ptr), value :: handle
      character(kind=c_char), intent(in) :: symbol(*)
      type(c_funptr) :: dlsym
    end function
  end interface

  abstract interface
    subroutine takes_text(text, length) bind(c)
      import :: c_char, c_size_t
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
    end subroutine

    subroutine takes_value(text, length, number) bind(c)
      import :: c_char, c_size_t, c_double
      character(kind=c_char), intent(in) :: text(*)
      integer(c_size_t), value :: length
      real(c_double), value :: number
    end subroutine
  end interface

  ! Threads that look a function up together store the same values, the address first.
  type :: tracer_function
    type(c_funptr) :: address = c_null_funptr
    logical :: is_known = .false.
  end type
  type(tracer_function), save, volatile :: begins, ends, marks, counts

contains

  type(c_funptr) function find(known, symbol)
    type(tracer_function), intent(inout), volatile :: known
    character(*), intent(in) :: symbol
    if (.not. known%is_known) then
      known%address = dlsym(c_null_ptr, symbol)
      known%is_known = .true.
    end if
    find = known%address
  end function

  subroutine send(address, text)
    type(c_funptr), value :: address
    character(*), intent(in) :: text
    procedure(takes_text), pointer :: tracer
    if (.not. c_associated(address)) return
    call c_f_procpointer(address, tracer)
    call tracer(text, len_trim(text, kind=c_size_t))
  end subroutine

  ! Begins a region on this thread. Trailing blanks do not count.
  subroutine rankline_begin(name)
    character(*), intent(in) :: name
    call send(find(begins, 'rankline_v1_begin' // c_null_char), name)
  end subroutine

  ! Ends this thread's innermost region with that name.
  subroutine rankline_end(name)
    character(*), intent(in) :: name
    call send(find(ends, 'rankline_v1_end' // c_null_char), name)
  end subroutine

  ! Marks this moment on the timeline.
  subroutine rankline_marker(text)
    character(*), intent(in) :: text
    call send(find(marks, 'rankline_v1_marker' // c_null_char), text)
  end subroutine

  ! Records a counter's present value.
  subroutine rankline_counter(name, value)
    character(*), intent(in) :: name
    real(c_double), intent(in) :: value
    type(c_funptr) :: address
    procedure(takes_value), pointer :: tracer
    address = find(counts, 'rankline_v1_counter' // c_null_char)
    if (.not. c_associated(address)) return
    call c_f_procpointer(address, tracer)
    call tracer(name, len_trim(name, kind=c_size_t), value)
  end subroutine

end module
