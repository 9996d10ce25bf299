// Seeded property tests of collectives. Every rank draws the same test cases, so each computes its expected result
// without communication.
import { world } from "mpi4ts";
import { CollectiveTestCase } from "./collective-test-case.ts";
import { ELEMENT_TYPES, range, THRESHOLD_BYTES } from "./data.ts";
import { Random, SEED } from "./random.ts";
import { BUILTIN_REDUCTIONS, MATRIX_PRODUCT, USER_SUM } from "./reduction-model.ts";
import { scenario } from "./scenario.ts";

// 17 and 20 ranks add a level and uneven branches to a tree of radix 8.
export const RANK_COUNTS = [1, 2, 3, 4, 5, 6, 7, 8, 9, 17, 20];
const FORMS = ["blocking", "non-blocking", "persistent"];
const RECORD_DELTAS = [-1, 0, 1];

/** Defines a scenario that calls `body` with each CollectiveTestCase of the collective `method`. */
export function defineCollectiveProperty(method, { reduces = false }, body) {
  scenario(`${method} matches the serial model`, { ranks: RANK_COUNTS }, () => {
    const random = new Random(method, world.size);
    for (const [index, { form, bytes, recordDelta }] of drawSizesAndForms(random).entries()) {
      const reduction = reduces ? drawReduction(random) : undefined;
      const type = reduction?.type ?? random.pick(ELEMENT_TYPES);
      const width = reduction?.width ?? 1;
      const length = bytes / type.BYTES_PER_ELEMENT + recordDelta * width;
      const description = [form, method, length, type.name, reduction?.name ?? ""].join(" ");
      const label = `SEED=${SEED}, case ${index}: ${description}`;
      try {
        body(new CollectiveTestCase({ label, method, form, type, reduction, length }));
      } catch (error) {
        console.error(`rank ${world.rank} failed in ${label}`);
        throw error;
      }
    }
  });
}

function drawReduction(random) {
  return random.pick(random.isOneIn(3) ? [MATRIX_PRODUCT, MATRIX_PRODUCT, USER_SUM] : BUILTIN_REDUCTIONS);
}

/**
 * Returns the test cases' call forms and sizes. The length of a case is `bytes` plus `recordDelta` records. Jobs of 2
 * and 3 ranks cover every threshold; other jobs cover a sample.
 */
function drawSizesAndForms(random) {
  const hasManyRanks = world.size > 9;
  const minimalCases = [...FORMS, "mixed"].flatMap((form) =>
    [0, 1].map((recordDelta) => ({ form, bytes: 0, recordDelta })),
  );
  const boundaryCases = THRESHOLD_BYTES.flatMap((bytes) =>
    random.shuffle(FORMS).map((form, i) => ({ form, bytes, recordDelta: RECORD_DELTAS[i] })),
  );
  const mixed = range(2).map(() => ({
    form: "mixed",
    bytes: random.pick(THRESHOLD_BYTES.slice(0, 13)),
    recordDelta: 1,
  }));
  if (world.size === 2 || world.size === 3) return [...minimalCases, ...boundaryCases, ...mixed];

  const small = boundaryCases.filter(({ bytes }) => bytes <= 2 ** 13 && (!hasManyRanks || random.isOneIn(3)));
  const large = boundaryCases.filter(({ bytes }) => bytes > 2 ** 13 && bytes <= (hasManyRanks ? 2 ** 19 : 2 ** 22));
  const sample = FORMS.map((form) => random.pick(large.filter((boundaryCase) => boundaryCase.form === form)));
  return [...minimalCases, ...small, ...sample, ...mixed];
}
