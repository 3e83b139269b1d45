// A moment is [cycle, steps]: in that cycle of the log, after that many of its events and decisions.

const WHOLE = 2 ** 31 - 1;

export const compareMoments = (a, b) => a[0] - b[0] || a[1] - b[1];
export const justBefore = ([cycle, steps]) => (steps && steps < WHOLE ? [cycle, steps - 1] : [cycle - 1, WHOLE]);
export const momentText = ([cycle, steps]) => (steps === WHOLE ? `c${cycle}` : `c${cycle}.${steps}`);
