// Preloaded with --require. Maps a page directly above the program break, as V8 sometimes does by chance, so that the
// C heap cannot grow. Reports on exit if the break has moved down.
const libc = require("koffi").load(null);

const PRIVATE_ANONYMOUS_NO_REPLACE = 0x10_0022;
const M_TRIM_THRESHOLD = -1;
const sbrk = libc.func("intptr_t sbrk(intptr_t increment)");
const mmap = libc.func("intptr_t mmap(intptr_t address, size_t bytes, int protection, int flags, int fd, long offset)");
const pageBytes = libc.func("int getpagesize()")();

const initialBreak = sbrk(0);
mmap(Math.ceil(initialBreak / pageBytes) * pageBytes, pageBytes, 0, PRIVATE_ANONYMOUS_NO_REPLACE, -1, 0);
// Disables trimming, with which malloc itself could lower the break.
libc.func("int mallopt(int parameter, int value)")(M_TRIM_THRESHOLD, 2 ** 30);
process.on("exit", () => {
  if (sbrk(0) < initialBreak) console.error("the program break is below its initial address");
});
