export const round = (value: number, places = 2) => Math.round(value * 10 ** places + 1e-9) / 10 ** places;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export const mean = (values: number[]) => sum(values) / values.length;

/** ln Γ(x) by Stirling's series, after shifting the argument up to where that is accurate. */
function logGamma(x: number): number {
  if (x < 12) return logGamma(x + 1) - Math.log(x);
  return (
    (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5)
  );
}

/**
 * The exact one-sided rank-sum test: of all ways to choose `size` of the values, the share whose ranks add up to no
 * more than those of the first `size`. Equal values share their mean rank.
 */
export function chanceOfRanksAsLow(values: number[], size: number): number {
  // Doubled, so that a shared rank is a whole number.
  const ranks = values.map((value) => sum(values.map((other) => Number(other < value) + Number(other <= value))));
  const observed = sum(ranks.slice(0, size));
  /** At `chosen * width + total`: the ways to choose that many with ranks of that total. */
  const width = observed + 1;
  const ways = new Float64Array((size + 1) * width).fill(1, 0, 1);
  for (const rank of ranks) {
    for (let row = size * width; row > 0; row -= width) {
      for (let total = rank; total < width; total++)
        ways[row + total] = (ways[row + total] as number) + (ways[row - width + total - rank] as number);
    }
  }
  return sum([...ways.subarray(size * width)]) / choose(values.length, size);
}

export const choose = (n: number, k: number): number => (k === 0 ? 1 : (choose(n - 1, k - 1) * n) / k);

/** The lower end of Wilson's 95% interval for a rate. */
export function rateAtLeast(hits: number, trials: number): number {
  const z = 1.96;
  return (hits + z ** 2 / 2 - z * Math.sqrt((hits * (trials - hits)) / trials + z ** 2 / 4)) / (trials + z ** 2);
}

export const rateAtMost = (hits: number, trials: number) => 1 - rateAtLeast(trials - hits, trials);

const logChoose = (n: number, k: number) => logGamma(n + 1) - logGamma(k + 1) - logGamma(n - k + 1);

/** One-sided Fisher's exact test: the chance of at least `hits` in `trials` drawn from `all`, which has `allHits`. */
export function chanceOfAtLeast(hits: number, trials: number, allHits: number, all: number): number {
  if (hits * all <= allHits * trials) return 1;
  let term = Math.exp(logChoose(allHits, hits) + logChoose(all - allHits, trials - hits) - logChoose(all, trials));
  let total = 0;
  for (let k = hits; term > total * 1e-9; k++) {
    total += term;
    term *= ((allHits - k) * (trials - k)) / ((k + 1) * (all - allHits - trials + k + 1));
  }
  return total;
}
