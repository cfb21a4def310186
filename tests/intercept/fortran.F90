! With -DF08 through mpi_f08, else through the mpi module. Prints a sum and a broadcast value.
program fortran
#ifdef F08
    use mpi_f08
#else
    use mpi
#endif
    implicit none
#ifdef F08
    type(MPI_Comm) :: copy
    type(MPI_Request) :: request
#else
    integer :: copy, request
#endif
    integer :: error, rank
    integer, volatile :: told
    double precision :: total(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    total = rank + 1
    told = 10 * rank
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Ibcast(told, 1, MPI_INTEGER, 1, copy, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    if (rank == 0) print '(i0, 1x, i0)', nint(total(1)), told
    call MPI_Finalize(error)
end program
