#include <infiniccl/infiniccl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <time.h>
