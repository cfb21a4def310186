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
    infinicclNumTypes = 12, /* of those above */

    /*
     * OCP's 8-bit floats. Reductions accumulate in Float32 and round once, to nearest even. As in
     * NCCL, a result saturates at the largest finite value, even from an infinity, and a NaN comes
     * out as 0x7f.
     */
    infinicclFloat8e4m3 = 32, /* up to 448, with no infinity: torch.float8_e4m3fn */
    infinicclFloat8e5m2 = 33, /* up to 57344: torch.float8_e5m2 */

    infinicclChar = infinicclInt8,
    infinicclInt = infinicclInt32,
    infinicclHalf = infinicclFloat16,
    infinicclFloat = infinicclFloat32,
    infinicclDouble = infinicclFloat64
} infinicclDataType_t;

#endif
