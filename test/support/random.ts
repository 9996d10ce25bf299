// A seeded pseudorandom generator for reproducible tests.
/** Setting SEED in the environment, for example to 7, gives every property test different cases. */
export const SEED = Number(process.env.SEED ?? 1);

/** A xorshift generator. Ranks that pass the same `seedParts` draw the same numbers. */
export class Random {
  #state = 1;

  constructor(...seedParts) {
    for (const character of `${SEED} ${seedParts} ...`)
      this.#state = Math.imul(this.#state ^ character.charCodeAt(0), 48271) || 1;
  }

  nextInt32() {
    this.#state ^= this.#state << 13;
    this.#state ^= this.#state >>> 17;
    this.#state ^= this.#state << 5;
    return this.#state;
  }

  nextInt(limit) {
    return Math.floor(((this.nextInt32() >>> 0) / 2 ** 32) * limit);
  }

  isOneIn(n) {
    return this.nextInt(n) === 0;
  }

  pick(choices) {
    return choices[this.nextInt(choices.length)];
  }

  shuffle(items) {
    const remaining = [...items];
    return items.map(() => remaining.splice(this.nextInt(remaining.length), 1)[0]);
  }
}
