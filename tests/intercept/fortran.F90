! With -DF08 through mpi_f08, else through the mpi module. Prints a sum, a broadcast value and the ranks.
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
    integer :: error, rank, counts(2) = [1, 1], places(2) = [0, 1]
    integer, volatile :: told, ranks(2)
    double precision :: total(1)

    call MPI_Init(error)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, error)
    total = rank + 1
    told = 10 * rank
    call MPI_Allreduce(MPI_IN_PLACE, total, 1, MPI_DOUBLE_PRECISION, MPI_SUM, MPI_COMM_WORLD, error)
    call MPI_Comm_dup(MPI_COMM_WORLD, copy, error)
    call MPI_Ibcast(told, 1, MPI_INTEGER, 1, copy, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    call MPI_Igatherv(rank, 1, MPI_INTEGER, ranks, counts, places, MPI_INTEGER, 0, copy, request, error)
    call MPI_Wait(request, MPI_STATUS_IGNORE, error)
    if (rank == 0) print '(i0, 3(1x, i0))', nint(total(1)), told, ranks
    call MPI_Finalize(error)
end program
