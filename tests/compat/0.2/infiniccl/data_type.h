/* Element types. The numbers are InfiniCCL's, and differ from NCCL's. */
#ifndef INFINICCL_DATA_TYPE_H
#define INFINICCL_DATA_TYPE_H

typedef enum {
    infinicclInt8 = 0,
    infinicclInt16 = 1,
    infinicclInt32 = 2,
    infinicclInt64 = 3,
    infinicclUInt8 = 4,
    infinicclUInt16 = 5,
    infinicclUInt32 = 6,
    infinicclUInt64 = 7,
    infinicclFloat16 = 8,
    infinicclBFloat16 = 9,
    infinicclFloat32 = 10,
    infinicclFloat64 = 11,
    infinicclNumTypes = 12,

    infinicclChar = infinicclInt8,
    infinicclInt = infinicclInt32,
    infinicclHalf = infinicclFloat16,
    infinicclFloat = infinicclFloat32,
    infinicclDouble = infinicclFloat64
} infinicclDataType_t;

#endif
