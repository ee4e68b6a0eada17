const TICK_MS = 250;
/** A longer gap between two ticks means that this process was paused. */
const LONGEST_GAP_MS = 1500;

/**
 * Calls `expire` once this process has been awake for `ms`, and returns a function that cancels that. A child may have
 * ended during a pause, or have been blocked on its output, so paused time does not count.
 */
export function setDeadline(ms: number, expire: () => void): () => void {
  let left = ms;
  let timer: NodeJS.Timeout;
  function wait(): void {
    const began = performance.now();
    const tick = () => {
      const gap = performance.now() - began;
      const wasOver = left <= 0;
      left -= gap > LONGEST_GAP_MS ? TICK_MS : gap;
      // One more turn of the event loop follows the deadline, in which a child's exit is seen.
      if (wasOver) expire();
      else wait();
    };
    timer = setTimeout(tick, Math.max(1, Math.min(left, TICK_MS)));
  }
  wait();
  return () => clearTimeout(timer);
}
