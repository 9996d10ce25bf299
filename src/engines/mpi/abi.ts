// Constants and MPI_Status layouts of the three supported ABIs: Open MPI's, MPICH's, and the standard ABI of MPI 5.
// Each constant has its name from `mpi.h`, without the "MPI_" prefix.

/** Open MPI's handles are the addresses of symbols. */
type Constant = number | `ompi_${string}`;

// biome-ignore format: a table
const CONSTANTS = {
  //                  Open MPI                  MPICH       MPI 5
  COMM_WORLD:        ["ompi_mpi_comm_world",    0x44000000, 0x101],
  COMM_SELF:         ["ompi_mpi_comm_self",     0x44000001, 0x102],
  INFO_NULL:         ["ompi_mpi_info_null",     0x1c000000, 0x130],
  ERRORS_RETURN:     ["ompi_mpi_errors_return", 0x54000001, 0x143],

  DOUBLE:            ["ompi_mpi_double",        0x4c00080b, 0x214],
  FLOAT:             ["ompi_mpi_float",         0x4c00040a, 0x210],
  INT8_T:            ["ompi_mpi_int8_t",        0x4c000137, 0x240],
  INT16_T:           ["ompi_mpi_int16_t",       0x4c000238, 0x248],
  INT32_T:           ["ompi_mpi_int32_t",       0x4c000439, 0x250],
  INT64_T:           ["ompi_mpi_int64_t",       0x4c00083a, 0x258],
  UINT8_T:           ["ompi_mpi_uint8_t",       0x4c00013b, 0x241],
  UINT16_T:          ["ompi_mpi_uint16_t",      0x4c00023c, 0x249],
  UINT32_T:          ["ompi_mpi_uint32_t",      0x4c00043d, 0x251],
  UINT64_T:          ["ompi_mpi_uint64_t",      0x4c00083e, 0x259],
  BYTE:              ["ompi_mpi_byte",          0x4c00010d, 0x247],

  SUM:               ["ompi_mpi_op_sum",        0x58000003, 0x21],
  PROD:              ["ompi_mpi_op_prod",       0x58000004, 0x24],
  MIN:               ["ompi_mpi_op_min",        0x58000002, 0x22],
  MAX:               ["ompi_mpi_op_max",        0x58000001, 0x23],
  BAND:              ["ompi_mpi_op_band",       0x58000006, 0x28],
  BOR:               ["ompi_mpi_op_bor",        0x58000008, 0x29],
  BXOR:              ["ompi_mpi_op_bxor",       0x5800000a, 0x2a],
  LAND:              ["ompi_mpi_op_land",       0x58000005, 0x30],
  LOR:               ["ompi_mpi_op_lor",        0x58000007, 0x31],
  LXOR:              ["ompi_mpi_op_lxor",       0x58000009, 0x32],
  REPLACE:           ["ompi_mpi_op_replace",    0x5800000d, 0x3c],
  NO_OP:             ["ompi_mpi_op_no_op",      0x5800000e, 0x3d],

  ANY_SOURCE:        [-1,                       -2,         -1],
  ANY_TAG:           [-1,                       -1,         -2],
  UNDEFINED:         [-32766,                   -32766,     -32766],
  IN_PLACE:          [1,                        -1,         1],
  STATUS_IGNORE:     [0,                        1,          0],
  THREAD_SERIALIZED: [2,                        2,          2048],
  THREAD_MULTIPLE:   [3,                        3,          4096],
  MODE_NOCHECK:      [1,                        1024,       1024],
  TAG_UB:            [0,                        0x64400001, 501],
  WIN_BASE:          [7,                        0x66000001, 601],
  COMM_TYPE_SHARED:  [0,                        1,          221],

  ERR_BUFFER:        [1,                        1,          1],
  ERR_COUNT:         [2,                        2,          2],
  ERR_TYPE:          [3,                        3,          3],
  ERR_TAG:           [4,                        4,          4],
  ERR_COMM:          [5,                        5,          5],
  ERR_RANK:          [6,                        6,          6],
  ERR_ROOT:          [8,                        7,          8],
  ERR_OP:            [10,                       9,          10],
  ERR_ARG:           [13,                       12,         13],
  ERR_TRUNCATE:      [15,                       14,         15],
  ERR_OTHER:         [16,                       15,         16],
  ERR_INTERN:        [17,                       16,         17],
  ERR_NO_MEM:        [39,                       34,         39],
  ERR_WIN:           [53,                       45,         56],
  ERR_RMA_ATTACH:    [69,                       56,         46],
  ERR_RMA_CONFLICT:  [46,                       49,         47],
  ERR_RMA_RANGE:     [68,                       55,         48],
  ERR_RMA_SHARED:    [71,                       57,         49],
  ERR_RMA_SYNC:      [47,                       50,         50],
} satisfies Record<string, [Constant, number, number]>;

export type ConstantName = keyof typeof CONSTANTS;

export interface Abi {
  readonly handleBytes: 4 | 8;
  /**
   * The size of MPI_Status and the offsets of its fields, in 32-bit words. The word at `count` holds the low 32 bits of
   * the message length in bytes, and the next word, shifted right by `countShift`, holds the high bits. `count` is
   * undefined if the ABI keeps that field private.
   */
  readonly status: {
    readonly words: number;
    readonly source: number;
    readonly tag: number;
    readonly error: number;
    readonly count: number | undefined;
    readonly countShift: number;
  };
  readonly constants: Readonly<Record<ConstantName, Constant>>;
}

function selectColumn(index: number): Abi["constants"] {
  return Object.fromEntries(Object.entries(CONSTANTS).map(([name, row]) => [name, row[index]])) as Abi["constants"];
}

export const ABIS = {
  openmpi: {
    handleBytes: 8,
    status: { words: 6, source: 0, tag: 1, error: 2, count: 4, countShift: 0 },
    constants: selectColumn(0),
  },
  mpich: {
    handleBytes: 4,
    status: { words: 5, source: 2, tag: 3, error: 4, count: 0, countShift: 1 },
    constants: selectColumn(1),
  },
  standard: {
    handleBytes: 8,
    status: { words: 8, source: 0, tag: 1, error: 2, count: undefined, countShift: 0 },
    constants: selectColumn(2),
  },
} satisfies Record<string, Abi>;

export type AbiName = keyof typeof ABIS;
