! The plain case of regions.c.
program regions
  use rankline
  implicit none
  character(20) :: padded = 'solve'
  call rankline_begin(padded)
  call rankline_counter('residual', 0.25d0)
  call rankline_marker('restarted')
  call rankline_end('solve')
  print '(a)', 'done'
end program
