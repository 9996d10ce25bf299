// The signatures of the MPI functions in use, named without the "MPI_" prefix. Each letter is one parameter: h is a
// handle, i an int, a an address or MPI_Aint passed as a number, and b a buffer (a typed array or an address).

/** Each of these also has a non-blocking form, with an additional MPI_Request pointer. */
const COLLECTIVES = {
  Barrier: "h",
  Bcast: "bihih",
  Reduce: "bbihhih",
  Allreduce: "bbihhh",
  Reduce_scatter: "bbbhhh",
  Scan: "bbihhh",
  Exscan: "bbihhh",
  Gatherv: "bihbbbhih",
  Scatterv: "bbbhbihih",
  Allgather: "bihbihh",
  Allgatherv: "bihbbbhh",
  Alltoallv: "bbbhbbbhh",
};

export type NativeCollectiveName = keyof typeof COLLECTIVES;

export function getNonblockingName(name: string): `I${Lowercase<NativeCollectiveName>}` {
  return `I${name.toLowerCase() as Lowercase<NativeCollectiveName>}`;
}

const NONBLOCKING = Object.fromEntries(
  Object.entries(COLLECTIVES).map(([name, signature]) => [getNonblockingName(name), `${signature}a`]),
) as Record<ReturnType<typeof getNonblockingName>, string>;

export const SIGNATURES = {
  ...COLLECTIVES,
  ...NONBLOCKING,

  Init_thread: "aaia",
  Finalize: "",
  Abort: "hi",
  Reduce_local: "bbihh",
  Error_class: "ia",
  Error_string: "iba",

  Comm_rank: "ha",
  Comm_size: "ha",
  Comm_get_attr: "hiab",
  Comm_set_errhandler: "hh",
  Comm_dup: "ha",
  Comm_idup: "haa",
  Comm_split: "hiia",
  Comm_split_type: "hiiha",
  Comm_free: "a",

  Send: "bihiih",
  Isend: "bihiiha",
  Issend: "bihiiha",
  Irecv: "bihiiha",
  Iprobe: "iihaa",
  Improbe: "iihaaa",
  Imrecv: "bihaa",
  Psend_init: "biahiihha",
  Precv_init: "biahiihha",
  Start: "a",
  Pready: "ih",

  Test: "aaa",
  Testsome: "iaaaa",
  Wait: "aa",
  Cancel: "a",
  Test_cancelled: "aa",
  Request_get_status: "haa",
  Request_free: "a",
  Get_elements_x: "aha",

  Type_create_hvector: "iiaha",
  Type_create_hindexed: "ibbha",
  Type_commit: "a",
  Type_free: "a",

  Win_allocate: "aihhba",
  Win_allocate_shared: "aihhba",
  Win_shared_query: "hibba",
  Win_create: "baihha",
  Win_create_dynamic: "hha",
  Win_attach: "haa",
  Win_detach: "ha",
  Win_get_attr: "hiab",
  Win_set_errhandler: "hh",
  Win_free: "a",
  Win_lock_all: "ih",
  Win_unlock_all: "h",
  Win_flush: "ih",
  Win_flush_all: "h",
  Win_flush_local: "ih",
  Win_flush_local_all: "h",
  Win_sync: "h",
  Put: "bihiaihh",
  Get: "bihiaihh",
  Accumulate: "bihiaihhh",
  Get_accumulate: "bihbihiaihhh",
  Fetch_and_op: "aahiahh",
  Compare_and_swap: "aaahiah",
};

export type FunctionName = keyof typeof SIGNATURES;
