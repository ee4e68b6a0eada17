export const round = (value: number, places = 2) => Math.round(value * 10 ** places + 1e-9) / 10 ** places;

export const sum = (values: number[]) => values.reduce((total, value) => total + value, 0);

export const mean = (values: number[]) => sum(values) / values.length;

/** The sample standard deviation. */
export function deviation(values: number[]): number {
  const centre = mean(values);
  return Math.sqrt(sum(values.map((value) => (value - centre) ** 2)) / (values.length - 1));
}

/** ln Γ(x) by Stirling's series, after shifting the argument up to where that is accurate. */
function logGamma(x: number): number {
  if (x < 12) return logGamma(x + 1) - Math.log(x);
  return (
    (x - 0.5) * Math.log(x) - x + Math.log(2 * Math.PI) / 2 + 1 / (12 * x) - 1 / (360 * x ** 3) + 1 / (1260 * x ** 5)
  );
}

/** P(T > t) for Student's t with whole degrees of freedom, by the finite series in the angle atan(t/√ν). */
export function studentTail(t: number, freedom: number): number {
  const angle = Math.atan(t / Math.sqrt(freedom));
  const odd = freedom % 2;
  let series = 0;
  for (let power = odd, term = odd ? Math.cos(angle) : 1; power <= freedom - 2; power += 2) {
    series += term;
    term *= (Math.cos(angle) ** 2 * (power + 1)) / (power + 2);
  }
  const within = odd ? (2 / Math.PI) * (angle + Math.sin(angle) * series) : Math.sin(angle) * series;
  return (1 - within) / 2;
}

/** The lower end of Wilson's 95% interval for a rate. */
export function rateAtLeast(hits: number, trials: number): number {
  const z = 1.96;
  return (hits + z ** 2 / 2 - z * Math.sqrt((hits * (trials - hits)) / trials + z ** 2 / 4)) / (trials + z ** 2);
}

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
