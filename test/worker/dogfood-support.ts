const NAMES = ["truth", "compression", "anticipation", "output", "delegation", "trust"];
export const scores = (...values) =>
  Object.fromEntries(NAMES.map((name, at) => [`${name}Quality`, values[at] ?? values[0]]));

export async function judged(call, loopType, ...values) {
  const { sessionId } = await call("start_dogfood_session", { loopType });
  await call("end_dogfood_session", { sessionId });
  return call("judge_session", { sessionId, ...scores(...values) });
}
export const failure = (sessionId) => ({
  sessionId,
  symptom: "Wrong date",
  rootCause: "Zone",
  systemLayer: "ingestion",
});
export const fix = (caseId, replayProof) => ({
  caseId,
  failureClass: "date",
  rootCause: "Zone",
  layerCorrected: "ingestion",
  description: "UTC",
  replayProof,
});
