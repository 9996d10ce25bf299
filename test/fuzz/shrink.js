// Shrinks a failing random program to fewer steps, smaller buffers and fewer ranks.

/** Yields `steps` with a half removed, then a quarter, and so on; then with one step simplified. */
function* generateSimplerSteps(steps) {
  for (let removedCount = steps.length >> 1; removedCount >= 1; removedCount >>= 1) {
    for (let start = 0; start < steps.length; start += removedCount) yield steps.toSpliced(start, removedCount);
  }
  for (const [i, step] of steps.entries()) {
    if (step.inner) yield steps.toSpliced(i, 1, ...step.inner);
    for (const inner of generateSimplerSteps(step.inner ?? [])) yield steps.with(i, { ...step, inner });
    if (step.scale > 0) yield steps.with(i, { ...step, scale: step.scale - 1 });
    if (step.overlap > 0 && i < steps.length - 1) yield steps.with(i, { ...step, overlap: 0 });
  }
}

function* generateSimplerCases(testCase) {
  for (const steps of generateSimplerSteps(testCase.program.steps))
    yield { ...testCase, program: { ...testCase.program, steps } };
  for (let ranks = 1; ranks < testCase.ranks; ranks++) yield { ...testCase, ranks };
  if (testCase.initialCount !== 0) yield { ...testCase, initialCount: 0 };
}

/**
 * Replaces `failure` with a simpler failing test case until there is none or `seconds` have elapsed.
 * `getFailureReport(testCase)` runs a candidate and returns its report if it fails. The result has been seen to fail.
 */
export async function shrinkFailure(failure, getFailureReport, seconds, deadline = Date.now() + 1000 * seconds) {
  for (const testCase of generateSimplerCases(failure.testCase)) {
    if (Date.now() >= deadline) break;
    const report = await getFailureReport(testCase);
    if (report) return shrinkFailure({ testCase, report }, getFailureReport, seconds, deadline);
  }
  return failure;
}
